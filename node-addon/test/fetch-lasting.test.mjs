// A response that one call begins to read and a later call goes on with.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { listen } from './serving.mjs';
import { onOneBackend, until } from './support.mjs';

onOneBackend(({ create }) => {
  /** The server sends 'a' at once, and what `open` is told to after that. */
  async function streaming(context, options) {
    const open = new Set();
    const origin = await listen(context, (_, response) => {
      open.add(response.on('close', () => open.delete(response)));
      response.write('a');
    });
    const tenant = create({ fetch: { allowedOrigins: [origin] }, globals: { origin }, ...options });
    const send = (text) => open.forEach((response) => response.end(text));
    return { tenant, open, send };
  }
  const BEGIN = `fetch(origin).then(({ body }) => (globalThis.reader = body.getReader()).read())`;
  const isIdle = (tenant) => until(() => tenant.stats().hostMemoryBytes === 0);

  it('closes the connection with its call, by default', async (context) => {
    const { tenant, open } = await streaming(context);
    await tenant.eval(BEGIN);
    await until(() => open.size === 0);
    await assert.rejects(tenant.eval('reader.read()'), /request is over/);
  });

  it('keeps it with `background`, until the body has been read', async (context) => {
    const { tenant, send } = await streaming(context, { background: true });
    await tenant.eval(BEGIN, { untilIdle: true });
    send('b');
    assert.equal(await tenant.eval('reader.read().then(({ value }) => value[0])'), 98);
    await tenant.eval('reader.read()');
    await isIdle(tenant);
  });

  for (const [end, action] of Object.entries({
    'a reset': (tenant) => tenant.reset(),
    'the end of the tenant': (tenant) => tenant.dispose(),
    'a cancellation': (tenant) => tenant.eval('reader.cancel()'),
  })) {
    it(`closes it at ${end}`, async (context) => {
      const { tenant, open } = await streaming(context, { background: true });
      await tenant.eval(BEGIN);
      await action(tenant);
      await until(() => open.size === 0);
      await isIdle(tenant);
    });
  }

  it('closes an abandoned response for a request that waits, and none that is being read', async (context) => {
    const { tenant, send } = await streaming(context, { background: true });
    await tenant.eval('fetch(origin).then((response) => void (globalThis.text = response.text()))');
    await tenant.eval('fetch(origin).then((response) => void (globalThis.kept = response))');
    for (let i = 0; i < 34; i++) {
      assert.equal(await tenant.eval('fetch(origin).then(({ status }) => status)'), 200);
    }
    send('b');
    assert.equal(await tenant.eval('text'), 'ab');
    await assert.rejects(tenant.eval('kept.text()'), /another request needed its connection/);
  });

  for (const [what, script] of Object.entries({
    'a body': 'fetch(origin).then(({ body }) => body.pipeThrough(new TextDecoderStream()))',
    'a generator': `(async function* () {
      for await (const chunk of (await fetch(origin)).body) yield new TextDecoder().decode(chunk);
    })()`,
  })) {
    it(`keeps it for ${what} that the host is reading`, async (context) => {
      const { tenant, send } = await streaming(context);
      let text = '';
      for await (const piece of await tenant.eval(script)) {
        if ((text += piece) === 'a') await tenant.eval('0').then(() => send('b'));
      }
      assert.equal(text, 'ab');
    });
  }
});
