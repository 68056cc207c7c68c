// Where a tenant's `nodeCompat` is not Node: what it hides, what it refuses, and what it survives.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { assertSealed } from './sealed/support.mjs';
import { assertFails, assertRejects, onEachBackend } from './support.mjs';

const UNAVAILABLE = 'ERR_FEATURE_UNAVAILABLE_ON_PLATFORM';

onEachBackend(({ create }) => {
  function start(options) {
    const lines = [];
    const console = { log: (line) => lines.push(line), error: (line) => lines.push(`! ${line}`) };
    const tenant = create({ nodeCompat: true, console, ...options });
    tenant.evalSync('const require = process.getBuiltinModule');
    return { tenant, lines };
  }

  it('has the globals only when it is asked to', () => {
    const types = '[typeof Buffer, typeof process, typeof global, typeof setImmediate].join()';
    assert.equal(create().evalSync(types), 'undefined,undefined,undefined,undefined');
    assert.equal(start().tenant.evalSync(types), 'function,object,object,function');
  });

  it("shows nothing of the host's", () => {
    const { tenant } = start({ nodeCompat: { env: { A: 'a' }, argv: ['b'] } });
    assert.deepEqual(tenant.evalSync('process.env.N = 1; process.env'), { A: 'a', N: '1' });
    const facts = tenant.evalSync(`const os = require('os');
      [process.argv, process.cwd(), process.pid, require('path').resolve('a'), os.hostname(),
       os.homedir(), os.userInfo().username, os.cpus().length, os.networkInterfaces(), os.release()]`);
    const machine = ['localhost', '/', 'nobody', 1, {}, '0.0.0'];
    assert.deepEqual(facts, [['/usr/bin/node', 'b'], '/', 1, '/a', ...machine]);
    assert.equal(tenant.evalSync('process.hrtime.bigint() % 100_000n'), 0n);
  });

  it('follows the TZ that a script assigns, and not one that the host gives', () => {
    const { tenant } = start({ timeZone: 'Asia/Tokyo', nodeCompat: { env: { TZ: 'Asia/Dubai' } } });
    const steps = ['process.env.TZ', 'process.env.TZ = "Asia/Karachi"', 'process.env.TZ = 7'];
    const hours = [...steps, 'delete process.env.TZ'].map((step) =>
      tenant.evalSync(`${step}; new Date(0).getHours()`),
    );
    assert.deepEqual(hours, [9, 5, 0, 9]);
  });

  it('gives the host only the bytes of a Buffer, and a script only zeros', () => {
    const { tenant } = start();
    const sent = tenant.evalSync('Buffer.from("secret"); Buffer.from("ab")');
    assert.deepEqual([...new Uint8Array(sent.buffer)], [97, 98]);
    const clean = `Array.from({ length: 3000 }, (_, i) => {
      const bytes = Buffer.allocUnsafe(i % 2 ? 100 : 50_000);
      const wasClean = bytes.equals(new Uint8Array(bytes.length));
      return bytes.fill(1) && wasClean;
    }).every(Boolean)`;
    assert.equal(tenant.evalSync(clean), true);
  });

  it('takes buffers that are detached, shrunk or shared', () => {
    const result = start().tenant.evalSync(`
      const shrunk = Buffer.from(new ArrayBuffer(200, { maxByteLength: 200 }), 100, 100);
      shrunk.buffer.resize(50);
      const detached = Buffer.alloc(200);
      const late = { valueOf: () => (detached.buffer.transfer(), 150) };
      const shared = Buffer.from(new SharedArrayBuffer(2));
      [detached.hexSlice(0, late), shared.write('é'), shared.toString(),
       ...[shrunk, detached].map((b) => [b.toString('base64'), b.write('a'), b.indexOf('a'), b.compare(shared)])]`);
    assert.deepEqual(result, ['', 2, 'é', ['', 0, -1, -1], ['', 0, -1, -1]]);
  });

  it('stops a slow search at the deadline, and keeps the tenant', () => {
    const { tenant } = start();
    tenant.evalSync('const all = Buffer.alloc(2e7), part = Buffer.alloc(1e6); part[1e6 - 1] = 1');
    const search = () => tenant.evalSync('all.lastIndexOf(part)', { timeoutMs: 50 });
    assertFails(search, 'ERR_DONKY_TIMEOUT');
    assert.equal(tenant.evalSync('all.indexOf(part)'), -1);
  });

  it('loads a module afresh if it was stopped while it loaded', () => {
    // With this limit there is no base image, which would have streams already.
    const { tenant } = start({ memoryMb: 32 });
    // Node's errors, which streams need, read this as they load.
    tenant.evalSync(`Object.defineProperty(process, 'platform', {
      get() { delete process.platform; process.reallyExit(0); }, configurable: true }); 0`);
    assertFails(() => tenant.evalSync('require("stream")'), 'ERR_DONKY_EXIT');
    assert.equal(
      tenant.evalSync('new (require("stream").PassThrough)().end("a").read() + ""'),
      'a',
    );
  });

  it('throws a clear error for what needs I/O, and not before it is used', async () => {
    const { tenant } = start();
    tenant.evalSync(`const fs = require('node:fs');
      class Socket extends require('net').Socket {}
      const exec = require('util').promisify(require('child_process').exec);`);
    assert.equal(tenant.evalSync('fs.existsSync("/etc/passwd")'), false);
    for (const [code, name] of [
      ['fs.readFileSync("/etc/passwd")', 'fs.readFileSync'],
      ['fs.promises.readFile("a")', 'fs/promises.readFile'],
      ['new Socket()', 'net.Socket'],
      ['exec("ls")', 'child_process.exec'],
      ['process.kill(1)', 'process.kill'],
    ]) {
      const message = new RegExp(`^${name} is not available in Donky`);
      await assert.rejects(tenant.eval(code), { code: UNAVAILABLE, message });
    }
  });

  it('writes to the console by lines, and loses no unfinished one', async () => {
    const { tenant, lines } = start();
    await tenant.eval(
      `process.stdout.write('a');
      process.stdout.write(Buffer.from('é\\nb\\n').subarray(0, 1));
      process.stdout.write(Buffer.from('é\\nb\\n').subarray(1));
      require('fs').writeSync(2, 'c\\n');
      process.emitWarning('d', { code: 'D' });
      require('stream/promises').pipeline(['e\\n', 'f'], process.stdout)`,
      { untilIdle: true },
    );
    assert.deepEqual(lines, ['aé', 'b', '! c', '! (node:1) [D] Warning: d', 'e', 'f']);
  });

  it('ends only the call at process.exit', async () => {
    const { tenant, lines } = start();
    tenant.evalSync('process.on("exit", (code) => process.stdout.write(`exit ${code}`)); 0');
    for (const exitCode of [3, 4]) {
      const exit = `try { process.exit(${exitCode}) } finally { console.log('went on') }`;
      await assertRejects(tenant.eval(exit), 'ERR_DONKY_EXIT', { exitCode });
    }
    assert.deepEqual(lines, ['exit 3', 'exit 4']);
  });

  it('gives listeners what nothing caught', async () => {
    const { tenant, lines } = start();
    await tenant.eval(
      `process.on('uncaughtException', (error, origin) => console.log(origin, error));
      process.once('unhandledRejection', (reason) => console.log('rejection', reason));
      Promise.reject(1);
      setImmediate(() => { Promise.reject(2) });
      setImmediate(() => { throw 3 })`,
      { untilIdle: true },
    );
    assert.deepEqual(lines, ['rejection 1', 'unhandledRejection 2', 'uncaughtException 3']);
  });

  it('does not wait for a timer without ref, and rejects what a dropped timer would settle', async () => {
    const { tenant } = start({ onUnhandledRejection() {} });
    const timer = await tenant.eval('setInterval(() => {}, 1).unref()', { untilIdle: true });
    assert.equal(typeof timer, 'object');
    const sleep = 'globalThis.kept = require("timers/promises").setTimeout(1e6)';
    await assertRejects(tenant.eval(sleep, { timeoutMs: 200 }), 'ERR_DONKY_TIMEOUT');
    assert.equal(await tenant.eval('kept.catch((error) => error.name)'), 'AbortError');
  });

  it('keeps the stores of concurrent calls apart', async () => {
    const { tenant } = start();
    tenant.evalSync(`const storage = new (require('async_hooks').AsyncLocalStorage)();
      async function work(name) {
        const before = storage.getStore();
        storage.enterWith(name);
        await new Promise((resolve) => setTimeout(resolve, 5));
        return [before, storage.getStore()];
      }`);
    const results = await Promise.all(['a', 'b'].map((name) => tenant.call('work', [name])));
    assert.deepEqual(results, [
      [undefined, 'a'],
      [undefined, 'b'],
    ]);
  });

  it("works after a script has replaced the built-ins that Node's own code uses", () => {
    const result = start().tenant.evalSync(`
      const broken = () => { throw new Error('replaced') };
      Map.prototype.get = Array.prototype.join = String.prototype.slice = Reflect.apply = broken;
      Object.defineProperty = globalThis.Uint8Array = globalThis.Map = broken;
      [Buffer.from('ab').toString('hex'), require('path').join('a', '..', 'b'), require('events').name]`);
    assert.deepEqual(result, ['6162', 'b', 'EventEmitter']);
  });

  it('keeps process, the timers and AsyncLocalStorage sealed', async () => {
    const use = async () => {
      const { AsyncLocalStorage } = process.getBuiltinModule('async_hooks');
      const storage = new AsyncLocalStorage();
      let text = `${process.env.A} ${process.cwd()} ${process.hrtime().length}`;
      storage.run(' stored', () => process.nextTick(() => (text += storage.getStore())));
      clearTimeout(setTimeout(() => (text += ' cleared'), 1).refresh());
      await { __proto__: null, then: (resolve) => setTimeout(resolve, 5) };
      return text;
    };
    const parts = ['node', 'node-async-hooks', 'node-process', 'node-timers'];
    const text = await assertSealed(create, parts, use, { nodeCompat: { env: { A: 'a' } } });
    assert.equal(text, 'a / 2 stored');
  });
});

onEachBackend(
  ({ create }) => {
    it("gives a clone its own environment, even through an object that its snapshot's script kept", (t) => {
      const tenant = create({ nodeCompat: { env: { OLD: 'a' }, argv: ['a'] } });
      tenant.evalSync('const { env, argv } = process; env.OWN = "b"');
      // No deadline would stop this trap.
      tenant.evalSync(
        'Object.setPrototypeOf(argv, new Proxy([], { get() { env.RAN = 1 }, getPrototypeOf() { env.RAN = 1; return null } })); 0',
      );
      const snapshot = tenant.snapshot();
      t.after(() => snapshot.dispose());
      const clone = create({ snapshot, nodeCompat: { env: { NEW: 'c' }, argv: [] } });
      assert.deepEqual(clone.evalSync('[env, argv.length]'), [{ OWN: 'b', NEW: 'c' }, 1]);
    });
  },
  ['spaces'],
);
