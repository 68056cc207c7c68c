import assert from 'node:assert/strict';
import { it } from 'node:test';
import { pathToFileURL } from 'node:url';
import { Domain } from '../../dist/index.js';
import { Entry, IMAGE, runAlone, withDomains } from './domain-support.mjs';
import { MB, assertFails } from './support.mjs';

const text = (bytes) => new TextDecoder().decode(bytes);

withDomains(({ isolation, create }) => {
  it('passes six words each way', () => {
    const domain = create();
    assert.equal(domain.isolation, isolation);
    assert.deepEqual(
      domain.callSync(Entry.echo, [1, -2, true, 2n ** 64n - 1n, -(2n ** 63n), 2 ** 53 - 1]),
      [1n, -2n, 1n, -1n, -(2n ** 63n), 2n ** 53n - 1n],
    );
    assert.deepEqual(domain.callSync(Entry.echo), [0n, 0n, 0n, 0n, 0n, 0n]);
  });

  it('gives each domain its own instance of the image', () => {
    const [first, second] = [create(), new Domain(pathToFileURL(IMAGE), { isolation })];
    const counts = [first, first, second].map((domain) => domain.callSync(Entry.counter)[0]);
    second[Symbol.dispose]();
    assert.deepEqual(counts, [1n, 2n, 1n]);
  });

  it('refuses bad arguments and missing entries, and lives on', () => {
    const domain = create();
    for (const word of [1.5, NaN, 2 ** 53, 2n ** 64n, -(2n ** 63n) - 1n])
      assert.throws(() => domain.callSync(Entry.echo, [word]), RangeError);
    for (const word of ['1', null, undefined, {}, new Uint8Array(1)])
      assert.throws(() => domain.callSync(Entry.echo, [word]), TypeError);
    assert.throws(() => domain.callSync(Entry.echo, Array(7).fill(0)), /at most 6 words/);
    assert.throws(() => domain.callSync(Entry.echo, 1), /must be an array/);
    assert.throws(() => domain.callSync(-1), RangeError);
    assert.throws(() => domain.callSync('echo'), TypeError);
    assertFails(() => domain.callSync(999), 'ERR_DONKY_INVALID');
    assert.equal(domain.callSync(Entry.echo, [7])[0], 7n);
  });

  it('refuses bad options, and files that are not images', () => {
    assert.throws(() => create({ memory: 1 }), /Unknown option 'memory'/);
    assert.throws(() => create({ maxThreads: -1 }), RangeError);
    assert.throws(() => create({ host: { log() {} } }), /entry numbers and functions/);
    assert.throws(() => new Domain(`${IMAGE}\0.txt`), RangeError);
    const open = (path) => () => new Domain(path, { isolation });
    assert.throws(open('/missing'), { name: 'DonkyError', message: /\/missing.*No such file/ });
    assertFails(open(new URL(import.meta.url)), 'ERR_DONKY_UNSUPPORTED');
    assertFails(() => create({ memoryMb: 1 }), 'ERR_DONKY_MEMORY_LIMIT');
  });

  it('copies bytes through the bridge', () => {
    const domain = create();
    const [length] = domain.callSync(Entry.uppercase, [domain.writeBridge('café')]);
    assert.equal(text(domain.readBridge(length)), 'CAFé');
    const full = Buffer.alloc(128 * 1024 + 1, 'x');
    domain.callSync(Entry.uppercase, [domain.writeBridge(full.subarray(1))]);
    assert.equal(text(domain.readBridge(128 * 1024)), 'X'.repeat(128 * 1024));
    assert.equal(domain.readBridge(domain.writeBridge('')).length, 0);
    assert.throws(() => domain.writeBridge(full), RangeError);
    assert.throws(() => domain.writeBridge([1]), TypeError);
    assert.throws(() => domain.readBridge(-1n), RangeError);
  });

  it('serves calls to the host, which may use the bridge and call back in', () => {
    const domain = create({
      host: {
        0: ([a, b]) => [b, a],
        1: ([n], self) => (n === 0n ? 1 : n * self.callSync(Entry.callHost, [1, n - 1n])[0]),
        2: ([length], self) => self.writeBridge(`${text(self.readBridge(length))}!`),
        3: () => {},
      },
    });
    assert.deepEqual(domain.callSync(Entry.callHost, [0, 4, 5, 6]), [5n, 4n, 0n, 0n, 0n, 0n]);
    assert.equal(domain.callSync(Entry.callHost, [1, 10])[0], 3628800n);
    const [length] = domain.callSync(Entry.callHost, [2, domain.writeBridge('hi')]);
    assert.equal(text(domain.readBridge(length)), 'hi!');
    assert.equal(domain.callSync(Entry.callHost, [3, 9])[0], 0n);
  });

  it('ends the domain if the host cannot answer, and throws the reason', () => {
    const reason = new Error('mine');
    const fail = () => {
      throw reason;
    };
    for (const [serve, expected] of [
      [fail, (error) => error === reason],
      [async () => fail(), /must be synchronous/],
      [() => 'text', TypeError],
      [undefined, { code: 'ERR_DONKY_FAULT', message: /^The domain called entry 1, which/ }],
      [(_, self) => self.dispose(), { code: 'ERR_DONKY_DISPOSED' }],
      [(_, self) => self.callSync(Entry.callHost, [1]), /nest|deep|stack/],
    ]) {
      const domain = create({ host: serve ? { 1: serve } : {} });
      assert.throws(() => domain.callSync(Entry.callHost, [1]), expected);
      assert.ok(domain.disposed);
    }
  });

  it('ends only the domain that times out or faults', () => {
    const [slow, faulty, bystander] = [create(), create(), create()];
    assertFails(() => slow.callSync(Entry.spin, [], { timeoutMs: 20 }), 'ERR_DONKY_TIMEOUT');
    assertFails(() => create({ timeoutMs: 20 }).callSync(Entry.spin), 'ERR_DONKY_TIMEOUT');
    const fault = { address: 16n, access: 'write', message: /^The domain / };
    assertFails(() => faulty.callSync(Entry.store, [16, 1]), 'ERR_DONKY_FAULT', fault);
    assertFails(() => faulty.callSync(Entry.echo), 'ERR_DONKY_DISPOSED');
    assert.equal(bystander.callSync(Entry.echo, [1], { timeoutMs: 1e300 })[0], 1n);
  });

  it("keeps a domain out of its neighbour's memory", () => {
    const [owner, neighbour] = [create(), create()];
    const [address] = owner.callSync(Entry.allocate, [8]);
    owner.callSync(Entry.store, [address, 42]);
    assertFails(() => neighbour.callSync(Entry.load, [address]), 'ERR_DONKY_FAULT', { address });
    assert.equal(owner.callSync(Entry.load, [address])[0], 42n);
  });

  it('holds the memory limit, and counts', () => {
    const domain = create({ memoryMb: 16 });
    const before = domain.stats();
    assert.notEqual(domain.callSync(Entry.allocate, [8 * MB])[0], 0n);
    assert.equal(domain.callSync(Entry.allocate, [8 * MB])[0], 0n);
    const after = domain.stats();
    assert.ok(after.memoryBytes >= before.memoryBytes + 8 * MB);
    assert.ok(after.systemCalls > before.systemCalls);
    assert.deepEqual([after.calls, after.memoryLimitBytes], [2, 16 * MB]);
    domain.dispose();
    domain.dispose();
    assert.equal(domain.stats().memoryBytes, 0);
    assert.ok(domain.stats().peakMemoryBytes >= after.memoryBytes);
    for (const use of [
      () => domain.readBridge(1),
      () => domain.setFilter(null),
      () => domain.reset(),
    ])
      assertFails(use, 'ERR_DONKY_DISPOSED');
  });

  it('returns to a checkpoint', () => {
    const domain = create();
    domain.callSync(Entry.counter);
    domain.checkpoint();
    domain.callSync(Entry.counter);
    domain.reset();
    assert.equal(domain.callSync(Entry.counter)[0], 2n);
    assertFails(() => create({ maxObjects: 1 }).checkpoint(), 'ERR_DONKY_UNSUPPORTED');
  });

  it('ends a domain whose own thread calls the host', () => {
    const domain = create({ maxThreads: 1, host: { 1: () => assert.fail() } });
    assertFails(() => domain.callSync(Entry.onThread, [Entry.callHost]), 'ERR_DONKY_FAULT');
  });

  it('survives the termination of a worker in a host entry or a filter', () => {
    const source = `const { Worker } = require('node:worker_threads');
      for (const entry of [Entry.callHost, Entry.userId]) {
        const worker = new Worker(PRELUDE + \`
          const hang = () => { require('node:worker_threads').parentPort.postMessage(0); for (;;); };
          const domain = new Domain(IMAGE, { host: { 1: hang }, timeoutMs: Infinity });
          domain.setFilter(hang);
          domain.share(new SharedBuffer(1));
          domain.callSync(\${entry}, [1]);\`, { eval: true });
        await require('node:events').once(worker, 'message');
        await worker.terminate();
      }
      console.log(new Domain(IMAGE).callSync(Entry.echo, [3])[0])`;
    assert.equal(runAlone(isolation, source), '3n');
  });
});
