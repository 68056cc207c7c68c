// Ordinary host code, given handles by a script that chooses where to put them.
import assert from 'node:assert/strict';
import { createReadStream } from 'node:fs';
import { PassThrough } from 'node:stream';
import { it } from 'node:test';
import { inspect } from 'node:util';
import { expose } from '../../dist/index.js';
import { EMULATED, assertRejects, deferred, onOneBackend, until } from './support.mjs';

const MISSING = new URL('no such file', import.meta.url);

onOneBackend(({ create }) => {
  it('shows and changes no field of what it has exposed', async () => {
    const secrets = () => ({ password: 'hunter2' });
    const account = Object.assign(Object.create({ name: () => 'Ann' }), secrets());
    const globals = {
      account: expose(account),
      client: expose(Object.assign(() => 1, secrets())),
      open: () => Object.assign(new PassThrough(), secrets()),
      spread: (value) => ({ ...value }),
      print: (value) => inspect(value, { showHidden: true }) + JSON.stringify(value),
      merge: (value) => void Object.assign(value, { password: 'changed' }),
      raise(value) {
        throw value;
      },
      isAccount: (wrapper) => wrapper.unwrap() === account,
    };
    const tenant = create({ globals });
    const seen = await tenant.eval(`[account, client, open()].flatMap((handle) =>
      [spread, print, raise, merge].map((use) => {
        try { return JSON.stringify(use(handle)); } catch (error) { return JSON.stringify(error) + error; }
      }))`);
    assert.equal(seen.length, 12);
    assert.doesNotMatch(seen.join(), /hunter2/);
    assert.equal(account.password, 'hunter2');
    assert.equal(tenant.evalSync('isAccount(account)'), true);
    // The control: the same function shows the fields of the object itself.
    assert.match(globals.print(account), /hunter2/);
  });

  it('outlives the failure of its stream that a script sends back, and closes the others', async () => {
    const opened = [];
    const open = (exists) =>
      opened[opened.push(createReadStream(exists ? new URL(import.meta.url) : MISSING)) - 1];
    const tenant = create({ globals: { open, note() {} } });
    tenant.evalSync('note(open(false)), note(open(true)), open(false)');
    await until(() => opened[0].closed && opened[2].closed);
    tenant.dispose();
    await until(() => opened[1].closed);
  });

  it('cancels the streams in a result that is late, or that cannot be copied', async () => {
    const [opened, late] = [[], deferred()];
    const open = () => opened[opened.push(createReadStream(MISSING)) - 1];
    const controller = new AbortController();
    const stopped = async () => (controller.abort(), await late.promise);
    const globals = {
      list: () => stopped().then(() => [{ body: open() }]),
      async *chunks() {
        await late.promise;
        yield open();
      },
      odd: () => ({ close() {}, body: (opened[opened.length] = new PassThrough()) }),
    };
    const tenant = create({ globals });
    await assert.rejects(tenant.eval('odd()'), { name: 'DataCloneError' });
    await assert.rejects(tenant.eval('chunks().next(), list()', { signal: controller.signal }));
    late.resolve();
    await until(() => opened.length === 3 && opened.every(({ destroyed }) => destroyed));
  });

  it("stops reading an endless argument at the call's deadline, awaited or not", async () => {
    for (const prefix of ['', 'void ']) {
      const { promise, resolve } = deferred();
      const save = async (source) => {
        try {
          for await (const chunk of source) assert.equal(chunk, 1);
        } catch (error) {
          resolve(error);
        }
      };
      const tenant = create({ globals: { save }, onUnhandledRejection() {} });
      tenant.evalSync('async function* endless() { for (;;) yield 1; }');
      const call = tenant.eval(`${prefix}save(endless())`, { timeoutMs: EMULATED ? 10_000 : 500 });
      await (prefix ? call : assertRejects(call, 'ERR_DONKY_TIMEOUT'));
      assert.equal((await promise).code, 'ERR_DONKY_TIMEOUT');
    }
  });

  it("gives a listener an event's data, and the script neither a shared stream nor a timer", async () => {
    const [target, stream, got] = [new EventTarget(), new PassThrough(), deferred()];
    const globals = {
      on: (name, listener) => target.addEventListener(name, listener),
      onData: (listener) => stream.on('data', listener),
      later: (callback) => setTimeout(callback, 1),
      got: got.resolve,
    };
    const tenant = create({ globals });
    const script = "[on('save', (event) => got(event)), onData(() => {}), later(() => {})]";
    assert.deepEqual(await tenant.eval(script), [undefined, undefined, undefined]);
    target.dispatchEvent(new CustomEvent('save', { detail: 7 }));
    assert.deepEqual(await got.promise, { type: 'save', detail: 7 });
  });
});
