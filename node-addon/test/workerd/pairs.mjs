/* global WebSocketPair */

/** Uses both ends of pairs inside one script, and gives a line for each thing that it saw. */
export async function usePairs() {
  let log = '';
  const note = (name, value) => (log += `${name}: ${value}\n`);
  const attempt = (name, action) => {
    try {
      note(name, action());
    } catch (error) {
      note(name, error.name);
    }
  };
  const accepted = () => {
    const pair = new WebSocketPair();
    pair[0].accept();
    pair[1].accept();
    return pair;
  };
  const next = (socket, type) =>
    new Promise((resolve) =>
      socket.addEventListener(type, (event) => resolve(event), { once: true }),
    );

  const pair = new WebSocketPair();
  const { 0: one, 1: two } = pair;
  note('pair', `${Object.keys(pair)} ${pair} ${[...pair].length}`);
  note('class', `${one} ${one instanceof WebSocket} ${one instanceof EventTarget}`);
  note(
    'constants',
    `${WebSocket.CONNECTING} ${one.OPEN} ${WebSocket.READY_STATE_CLOSING} ${one.CLOSED}`,
  );
  note(
    'attributes',
    `${one.readyState} ${one.url} ${one.protocol} ${one.extensions} ${one.onopen}`,
  );
  one.binaryType = 'text';
  note('binaryType', `${one.binaryType} ${one.bufferedAmount}`);
  attempt('send before accept', () => one.send(''));
  attempt('close before accept', () => one.close());

  const response = new Response(null, { status: 101, webSocket: two });
  note(
    'response',
    `${response.status} ${response.ok} ${response.body} ${response.webSocket === two}`,
  );
  note('copy', new Response(response.body, response).webSocket === two);
  note('none', `${new Response().webSocket} ${new Response('', { webSocket: null }).webSocket}`);
  attempt('clone', () => response.clone());
  attempt('bare 101', () => new Response(null, { status: 101 }));
  attempt('200', () => new Response(null, { webSocket: two }));
  attempt('body', () => new Response('x', response));
  attempt('empty body', () => new Response('', response).status);
  attempt('json', () => Response.json(1, response));
  attempt('no socket', () => new Response(null, { status: 101, webSocket: {} }));

  for (const code of [
    undefined,
    null,
    999,
    1000,
    1004,
    1005,
    1006,
    1011,
    1015,
    '3000',
    4999,
    5000,
  ]) {
    const socket = accepted()[0];
    attempt(`close ${code}`, () => `${socket.close(code)} ${socket.readyState}`);
  }
  attempt('reason alone', () => accepted()[0].close(undefined, 'why'));
  attempt('long reason', () => accepted()[0].close(1000, 'é'.repeat(62)));
  const made = new CloseEvent('close', { code: 1000, wasClean: 1 });
  note('CloseEvent', `${made.code} ${made.reason} ${made.wasClean} ${made instanceof Event}`);

  one.accept();
  one.accept();
  one.send('early');
  await new Promise((resolve) => setTimeout(resolve));
  two.accept();
  const early = await next(two, 'message');
  note('early', `${early} ${early.data} ${early.target === two} ${early.isTrusted}`);
  const bytes = new Uint8Array([1, 2, 3]);
  for (const data of [
    1,
    null,
    true,
    '',
    bytes.buffer,
    new DataView(bytes.buffer, 1),
    new Blob(['ab']),
  ]) {
    one.send(data);
    const got = (await next(two, 'message')).data;
    note(`send ${data}`, typeof got === 'string' ? got : `${got} ${new Uint8Array(got).join()}`);
  }
  two.binaryType = 'blob';
  one.send(new Uint8Array([104, 105]));
  note('blob', await (await next(two, 'message')).data.text());

  const late = next(one, 'message');
  const closes = [next(two, 'close'), next(one, 'close')];
  one.close(1000, 'bye');
  attempt('send after close', () => one.send(''));
  attempt('close again', () => one.close());
  two.send('late');
  note('late', (await late).data);
  for (const closing of closes) {
    const event = await closing;
    note('close', `${event} ${event.code} ${event.reason} ${event.wasClean}`);
  }
  note('states', `${one.readyState} ${two.readyState}`);
  attempt('send when closed', () => two.send(''));
  return log;
}
