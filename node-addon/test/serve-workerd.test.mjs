// One worker runs on workerd and on `donky serve`, and both get the same bytes.
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { it } from 'node:test';
import { brotliDecompressSync, gunzipSync, gzipSync } from 'node:zlib';
import { listen, startServer, startWorkerd, writeFiles } from './serving.mjs';
import { PATIENT, onOneBackend, temporaryFolder } from './support.mjs';
import { openWire, parseResponse, requestText } from './wire.mjs';
import { CASES, PRELUDE, REASONS } from './workerd/cases.mjs';

const ALL = Object.values(CASES).flat();

/** It tells the origin which of the request's copies were aborted when its client left. */
const WATCH = `const copies = [request, request.clone(), new Request(request), new Request(env.origin, request),
    new Request(request.clone(), { method: 'PUT' }), new Request(request, { signal: null }), new Request(request.url)];
  const signals = copies.map(({ signal }) => signal);
  const aborted = new Promise((resolve) => request.signal.addEventListener('abort', () => setTimeout(resolve, 50)));
  const names = () => signals.map(({ aborted, reason }) => aborted && reason.name);
  context.waitUntil(aborted.then(() => fetch(env.origin + '/aborted?' + names())));
  await begun();
  await new Promise((resolve) => { const timer = setTimeout(resolve, ${PATIENT}); aborted.then(() => resolve(clearTimeout(timer))) });
  return new Response()`;

const WORKER = `${PRELUDE}
  const cases = [${[...ALL.map(([, code]) => code), WATCH]
    .map((code) => `async (request, env, context, begun) => { ${code} }`)
    .join(',\n')}];
  export default { fetch: (request, env, context) => cases[request.headers.get('case')](
    request, env, context, async () => (await fetch(env.origin + '/begun')).text()) };`;

const configFor = (origin) => `using Workerd = import "/workerd/workerd.capnp";
  const config :Workerd.Config = (
    services = [
      (name = "a", worker = (compatibilityDate = "2026-01-01", compatibilityFlags = ["enable_request_signal"],
        bindings = [(name = "origin", text = "${origin}")], modules = [(name = "main", esModule = embed "a/index.js")])),
      (name = "internet", network = (allow = ["127.0.0.1/32"]))],
    sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "a")]);`;

function answerAsOrigin(events, request, response) {
  const [path, query] = request.url.split('?');
  events.emit(path, query);
  request.resume();
  if (path === '/login')
    response.writeHead(303, { location: '/', 'set-cookie': ['a=1', 'b=2'] }).end();
  else if (path === '/gzip') response.setHeader('content-encoding', 'gzip').end(gzipSync('hello'));
  else if (path === '/utf8') response.setHeader('set-cookie', 'a=\xe2\x82\xac').end(Buffer.of());
  else if (path === '/echo') response.end(Buffer.from(request.headers.x, 'latin1'));
  else if (path === '/length') response.end(request.headers['content-length']);
  else if (path === '/chunked') response.writeHead(200).end('hello');
  else response.setHeader('content-length', 5).end('hello');
}

/** What a client makes of a response. Two compressors need not give the same bytes. */
function meaningOf({ headers, body, ...rest }) {
  for (const name of ['connection', 'date', 'keep-alive']) delete headers[name];
  const decode = { gzip: gunzipSync, br: brotliDecompressSync }[headers['content-encoding']];
  try {
    const decoded = decode(Buffer.from(body, 'latin1')).toString('latin1');
    for (const name of ['content-length', 'transfer-encoding']) delete headers[name];
    return { ...rest, headers, decoded };
  } catch {
    return { ...rest, headers, body };
  }
}

onOneBackend(({ isolation }) => {
  it('serves a worker as workerd does', async (context) => {
    const events = new EventEmitter();
    const origin = await listen(context, answerAsOrigin.bind(null, events));
    const folder = writeFiles(temporaryFolder(context), {
      'a/index.js': WORKER,
      'a/donky.json': { allowedOrigins: [origin], env: { origin }, timeoutMs: PATIENT },
      'config.capnp': configFor(origin),
    });
    const [workerd, { url: donky }] = await Promise.all([
      startWorkerd(context, folder),
      startServer(context, [folder, '--port=0', '--admin-port=0', `--isolation=${isolation}`]),
    ]);

    async function answerOf(url, each) {
      const [line, , { headers = [], body, late } = {}] = each;
      const wire = openWire(context, url);
      wire.send(
        requestText(line, [`Case: ${ALL.indexOf(each)}`, 'Connection: close', ...headers], body),
      );
      if (late) await once(events, '/begun').then(() => wire.send(late));
      return meaningOf(parseResponse(await wire.closed, line.split(' ')[0]));
    }

    for (const [subject, cases] of Object.entries(CASES)) {
      await context.test(subject, async () => {
        const faults = [];
        for (const each of cases) {
          const [expected, got] = [await answerOf(workerd, each), await answerOf(donky, each)];
          const [line, code, { differs, donky: pattern, ...sent } = {}] = each;
          try {
            if (differs) {
              assert.notDeepEqual(got, expected);
              assert.match(JSON.stringify(got), pattern);
            } else {
              // Two failures would agree too.
              assert.doesNotMatch(expected.status, /^(?:500|$)/);
              assert.deepEqual(got, expected);
            }
          } catch {
            faults.push(
              [line, code, sent, expected, got]
                .map((part) => JSON.stringify(part).slice(0, 300))
                .join('\n'),
            );
          }
        }
        assert.ok(faults.length === 0, faults.join('\n\n'));
      });
    }

    await context.test('the copies of a request whose client leaves', async () => {
      const seen = [];
      for (const url of [workerd, donky]) {
        const wire = openWire(context, url);
        wire.send(requestText('GET /', [`Case: ${ALL.length}`]));
        await once(events, '/begun');
        wire.socket.resetAndDestroy();
        seen.push((await once(events, '/aborted'))[0]);
      }
      assert.equal(seen[1], `${'AbortError,'.repeat(5)}false,false`);
      assert.equal(seen[0], seen[1]);
    });
  });

  it('has a case for each deliberate difference, and a reason for each such case', () => {
    const used = new Set(ALL.flatMap(([, , options]) => options?.differs ?? []));
    assert.deepEqual([...used].sort(), Object.keys(REASONS).sort());
  });
});
