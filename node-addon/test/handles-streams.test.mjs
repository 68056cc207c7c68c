// ReadableStreams and async iterators that cross.
import assert from 'node:assert/strict';
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { PassThrough, Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { it } from 'node:test';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { currentSignal } from '../../dist/index.js';
import { EMULATED, assertRejects, deferred, onEachBackend, until } from './support.mjs';

const COLLECT =
  'var collect = async (source) => { const all = []; for await (const item of source) all.push(item); return all };';

/** A deadline that must pass, and that a read must not miss. */
const SHORT_MS = EMULATED ? 10_000 : 1500;

/** Endless sources of each kind, which note how far they were read, and their end. */
const SOURCES = {
  generator: async function* (log) {
    try {
      for (;;) yield log.read++;
    } finally {
      log.closed = true;
    }
  },
  stream: (log) =>
    new ReadableStream(
      {
        pull: (controller) => controller.enqueue(log.read++),
        cancel: () => void (log.closed = true),
      },
      { highWaterMark: 0 },
    ),
  iterable: (log) => ({
    secret: 1,
    [Symbol.asyncIterator]: () => ({
      next: async () => ({ value: log.read++, done: false }),
      return: async () => ((log.closed = true), { done: true }),
    }),
  }),
};

async function collect(source) {
  const all = [];
  for await (const item of source) all.push(item);
  return all;
}

onEachBackend(({ create }) => {
  for (const [kind, make] of Object.entries(SOURCES)) {
    it(`reads the host's ${kind} on demand, and closes it at a break`, async () => {
      const log = { read: 0 };
      const tenant = create({ globals: { open: async () => ({ deep: [make(log)] }) } });
      const seen = await tenant.eval(`(async () => {
        const [source] = (await open()).deep;
        for await (const n of source) if (n === 2) break;
        return [source instanceof ReadableStream, typeof source.next, source.secret];
      })()`);
      assert.deepEqual(seen, [
        kind === 'stream',
        kind === 'stream' ? 'undefined' : 'function',
        undefined,
      ]);
      assert.deepEqual(log, { read: 3, closed: true });
      assert.equal(tenant.stats().hostMemoryBytes, 0);
    });

    it(`reads the tenant's ${kind} on demand, and closes it at a break`, async () => {
      const tenant = create();
      const source = tenant
        .evalSync(`var log = { read: 0 }; new Map([[1, (${make})(log)]])`)
        .get(1);
      assert.equal(source instanceof ReadableStream, kind === 'stream');
      for await (const n of source) if (n === 2) break;
      assert.deepEqual(await tenant.eval('log'), { read: 3, closed: true });
      await until(() => tenant.stats().hostMemoryBytes === 0);
    });

    it(`closes the host's ${kind} when its reader is stopped, reset or ended`, async () => {
      const first = 'source[Symbol.asyncIterator]().next()';
      const endings = {
        stop: (tenant) => {
          const controller = new AbortController();
          tenant.define({
            stop: () => void (currentSignal(), setImmediate(() => controller.abort())),
          });
          const source = '(async () => { for await (const n of source) for (stop(); ; ); })()';
          return tenant.eval(source, { signal: controller.signal }).catch(() => {});
        },
        reset: (tenant) => tenant.eval(first).then(() => tenant.reset()),
        dispose: (tenant) => tenant.eval(first).then(() => tenant.dispose()),
        crash: (tenant) =>
          tenant
            .eval(first)
            .then(() => tenant.eval('for (const all = []; ;) all.push([{}])'))
            .catch(() => {}),
      };
      for (const end of Object.values(endings)) {
        const log = { read: 0 };
        const source = make(log);
        const tenant = create({ memoryMb: 16, globals: { open: () => source } });
        tenant.evalSync('var source = open()');
        await end(tenant);
        await until(() => log.closed);
        assert.ok(!source.locked);
        // A stream counts as 4 KiB.
        await until(() => tenant.stats().hostMemoryBytes < 4096);
      }
    });

    it(`gives back an unread ${kind}`, async () => {
      const tenant = create({ globals: { echo: (value) => value } });
      const log = { read: 0 };
      const source = make(log);
      tenant.evalSync(`var id = (value) => value, own = (${make})({ read: 0 })`);
      const back = await tenant.call('id', [source]);
      assert.notEqual(back, source);
      assert.equal(tenant.evalSync('echo(own) === own'), true);
      assert.equal((await back[Symbol.asyncIterator]().next()).value, 0);
      assert.equal(log.closed, undefined);
      // An assignment that is the last expression must not cost the script its stream.
      tenant.define({ open: () => make({ read: 5 }) });
      await tenant.eval('globalThis.kept = open()');
      assert.equal((await tenant.eval('kept[Symbol.asyncIterator]().next()')).value, 5);
    });
  }

  it("takes Node's streams and what reads them", async () => {
    const endless = new PassThrough();
    const globals = {
      bytes: () => Readable.from([Buffer.from('ab'), Buffer.from('c')]),
      body: () => new Response('hello').body,
      lines: () => createInterface({ input: Readable.from(['a\nb\n']) }),
      missing: () => createReadStream(new URL('no such file', import.meta.url)),
      endless: () => endless,
      pause: () => new Promise((resolve) => setTimeout(resolve, 20)),
      on: (event, listener) => endless.on(event, (chunk) => listener(chunk)),
    };
    const tenant = create({ globals });
    tenant.evalSync(COLLECT);
    assert.deepEqual(await tenant.eval('collect(bytes())'), [
      Uint8Array.of(97, 98),
      Uint8Array.of(99),
    ]);
    assert.equal(await tenant.eval('new Response(body()).text()'), 'hello');
    assert.deepEqual(await tenant.eval('var l = lines(); pause().then(() => collect(l))'), [
      'a',
      'b',
    ]);
    await assert.rejects(tenant.eval('var m = missing(); pause().then(() => collect(m))'), {
      code: 'ENOENT',
    });
    assert.equal(tenant.evalSync(`on('drain', () => {})`), undefined);
    const waiting =
      'var e = endless(), next = e.next(); pause().then(() => e.return()).then(() => next)';
    assert.deepEqual(await tenant.eval(waiting), { value: undefined, done: true });
    assert.equal(endless.destroyed, true);
  });

  it("lets Node's tools read a tenant's", async () => {
    const tenant = create({ nodeCompat: true });
    await tenant.evalModule(
      `import { Readable } from 'node:stream'; globalThis.Readable = Readable`,
    );
    const stream = () => tenant.eval(`new Response('hello').body`);
    assert.equal(await new Response(await stream()).text(), 'hello');
    assert.equal(
      Buffer.concat(await Readable.fromWeb(await stream()).toArray()).toString(),
      'hello',
    );
    for (const source of ['(async function* () { yield* "ab" })()', 'Readable.from(["a", "b"])']) {
      let text = '';
      const write = (chunk, _, done) => ((text += chunk), done());
      await pipeline(await tenant.eval(source), new Writable({ write }));
      assert.equal(text, 'ab');
    }
  });

  it('passes a stream through a script, and from one tenant to another', async () => {
    const [first, second] = [create(), create({ globals: { collect } })];
    first.evalSync(`var double = (stream) => stream.pipeThrough(new TransformStream({
      transform: (n, controller) => controller.enqueue(2 * n) }))`);
    second.evalSync(
      'async function* nest(source) { for await (const n of source) yield { inner: ReadableStream.from([n]) } }',
    );
    const doubled = await first.call('double', [ReadableStream.from([1, 2, 3])]);
    const nested = await collect(await second.call('nest', [doubled]));
    assert.deepEqual(await Promise.all(nested.map(({ inner }) => collect(inner))), [[2], [4], [6]]);
    assert.deepEqual(await second.eval('collect(ReadableStream.from([undefined, null]))'), [
      undefined,
      null,
    ]);
  });

  it('keeps the order of reads that overlap', async () => {
    const tenant = create({ globals: { open: () => Readable.from([1, 2]) } });
    const four = (source) => Promise.all([0, 0, 0, 0].map(async () => (await source.next()).value));
    assert.deepEqual(await tenant.eval(`(${four})(open())`), [1, 2, undefined, undefined]);
    assert.deepEqual(await four(tenant.evalSync('(async function* () { yield* [1, 2] })()')), [
      1,
      2,
      undefined,
      undefined,
    ]);
  });

  it("passes on errors and reasons, with only what the host's errors may show", async () => {
    const reasons = [];
    const failure = () => Object.assign(new RangeError('broken'), { request: { token: 1 } });
    const globals = {
      failing: () => new ReadableStream({ pull: (controller) => controller.error(failure()) }),
      idle: () => new ReadableStream({ cancel: (reason) => void reasons.push(reason) }),
    };
    const tenant = create({ globals });
    tenant.evalSync(COLLECT);
    const caught = await tenant.eval(
      'collect(failing()).catch((error) => [error.name, error.request])',
    );
    assert.deepEqual(caught, ['RangeError', undefined]);
    await tenant.eval(`idle().cancel('enough').then(() => idle().cancel(Symbol()))`);
    await until(() => reasons.length === 2);
    assert.deepEqual(reasons, ['enough', undefined]);
    await assert.rejects(
      collect(tenant.evalSync('(async function* () { throw new URIError() })()')),
      URIError,
    );
    await tenant
      .evalSync('new ReadableStream({ cancel(reason) { globalThis.why = reason } })')
      .cancel(failure());
    assert.deepEqual(tenant.evalSync('[why.message, why.request]'), ['broken', undefined]);
  });

  it('closes a source whose chunk cannot be copied', async () => {
    const make = async function* (log) {
      try {
        yield () => {};
      } finally {
        log.closed = true;
      }
    };
    const log = {};
    const tenant = create({ globals: { open: () => make(log) } });
    await assert.rejects(tenant.eval('open().next()'), { name: 'DataCloneError' });
    await until(() => log.closed);
    await assert.rejects(tenant.evalSync(`var log = {}; (${make})(log)`).next(), {
      name: 'DataCloneError',
    });
    await until(() => tenant.evalSync('log.closed'));
  });

  it("gives each read the deadline and the signal of the stream's call", async () => {
    const tenant = create({ globals: { never: () => new Promise(() => {}) } });
    tenant.evalSync(
      'var closed = 0; async function* slow() { try { yield 1; await never() } finally { closed++ } }',
    );
    await tenant.callSync('slow').return();
    const late = tenant.callSync('slow', [], { timeoutMs: SHORT_MS });
    await late.next();
    await assertRejects(late.next(), 'ERR_DONKY_TIMEOUT');
    const controller = new AbortController();
    const aborted = await tenant.call('slow', [], { signal: controller.signal });
    await aborted.next();
    controller.abort();
    await assert.rejects(aborted.next(), { name: 'AbortError' });
    await until(() => tenant.evalSync('closed') === 2);
  });

  it('keeps the work that feeds a stream for as long as the host reads it', async () => {
    const timeoutMs = SHORT_MS;
    async function* slow() {
      for (;;) yield await sleep(10);
    }
    const tenant = create({ globals: { slow } });
    tenant.evalSync('new TransformStream(); slow().return()', { discardResult: true });
    const sources = [
      'ReadableStream.from(slow()).pipeThrough(new TransformStream())',
      `new ReadableStream({
        start(controller) { this.timer = setInterval(() => controller.enqueue(), 10) },
        cancel() { clearInterval(this.timer) },
      })`,
    ];
    const readPastDeadlines = async (source) => {
      const stream = await tenant.eval(source, { timeoutMs });
      const end = performance.now() + 1.5 * timeoutMs;
      for await (const chunk of stream) if (performance.now() > end) return chunk ?? 'read';
    };
    assert.deepEqual(await Promise.all(sources.map(readPastDeadlines)), ['read', 'read']);
  });

  it("lets a stopped call go on reading the host's stream in the background", async () => {
    const input = new PassThrough({ objectMode: true });
    const [began, got] = [deferred(), deferred()];
    const tenant = create({
      background: true,
      globals: { began: began.resolve, got: got.resolve },
    });
    tenant.evalSync(
      'async function use(source) { for await (const n of source) (n ? got : began)(n) }',
    );
    const controller = new AbortController();
    const call = tenant.call('use', [input], { signal: controller.signal });
    input.write(0);
    await began.promise;
    await tenant.eval('0');
    controller.abort();
    await assert.rejects(call, { name: 'AbortError' });
    input.end(1);
    assert.equal(await got.promise, 1);
  });

  it("fails a tenant's stream at a reset, and lets it be cancelled", async () => {
    const tenant = create();
    const [first, second] = tenant.evalSync('[new ReadableStream(), new ReadableStream()]');
    tenant.reset();
    await assertRejects(collect(first), 'ERR_DONKY_DISPOSED');
    await second.cancel();
  });

  it('leaves no stream locked and no handle behind when a message does not arrive', async () => {
    const gate = deferred();
    const controller = new AbortController();
    const logs = Array.from({ length: 4 }, () => ({ read: 0 }));
    const streams = logs.map(SOURCES.stream);
    const globals = {
      take() {},
      broken: () => [streams[1], Symbol()],
      late: () => (controller.abort(), gate.promise).then(() => ({ body: streams[3] })),
    };
    const tenant = create({ globals });
    await assert.rejects(tenant.call('take', [streams[0], Symbol()]), { name: 'DataCloneError' });
    assert.throws(() => tenant.evalSync('broken()'), { name: 'DataCloneError' });
    await assert.rejects(tenant.call('take', [streams[2]], { signal: AbortSignal.abort() }));
    await assert.rejects(tenant.eval('late()', { signal: controller.signal }));
    gate.resolve();
    await until(() => logs.slice(1).every(({ closed }) => closed));
    await nextTurn();
    assert.deepEqual([logs[0].closed, streams.some(({ locked }) => locked)], [undefined, false]);
    await until(() => tenant.stats().hostMemoryBytes === 0);

    const own = 'var own = new ReadableStream(); try { take(own, Symbol()) } catch {} own.locked';
    assert.equal(tenant.evalSync(own), false);
    assert.throws(() => tenant.evalSync('own.getReader(); [own]'), {
      message: /locked.* result\[0\]/,
    });
    streams[0].getReader();
    await assert.rejects(tenant.call('take', [streams[0]]), { message: /locked.* arguments\[0\]/ });
  });
});
