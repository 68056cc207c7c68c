// What the soak does to a tenant. Each operation checks its own results, keeps the subject's model up
// to date, and leaves no work behind. `shared` has what all subjects use: a pool and a server.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import ivm from '../../../dist/isolated-vm/index.js';
import { ask, eventually } from '../serving.mjs';
import { assertRejects } from '../support.mjs';

const DISPOSED = 'ERR_DONKY_DISPOSED';
const HOARD = 'for (const all = []; ; ) all.push(new Array(1e5).fill(0.5))';
const ENDLESS = [
  'for (;;);',
  'new Promise(() => {})',
  'never()',
  '(async () => { for (;;) await 0 })()',
];
const VALUES = fc.sample(
  fc.anything({ withBigInt: true, withDate: true, withMap: true, withSet: true, maxDepth: 3 }),
  { seed: 1, numRuns: 200 },
);

/** Starts calls that never end, and waits until the last is running. Returns the check of their failure. */
async function leaveCalls(subject, code) {
  const running = subject.signalled();
  const sources = ['never()', `signal(); ${subject.pick(ENDLESS)}`];
  const failed = Promise.all(sources.map((each) => assertRejects(subject.tenant.eval(each), code)));
  await Promise.race([running, failed]);
  return () => failed;
}

async function assertEnded(subject) {
  assert.equal(subject.tenant.disposed, true);
  await assertRejects(subject.either('call', 'add', [1]), DISPOSED);
  subject.tenant.dispose();
  subject.replace();
}

async function assertReported(subject, code) {
  await eventually(() => subject.reports.length > 0);
  assert.deepEqual(
    subject.reports.splice(0).map((error) => error.code),
    [code],
  );
}

/** Each has a weight, and a function of the subject, a random number below 1,000, and `shared`. */
export const OPERATIONS = {
  call: [8, async (s, n) => assert.deepEqual(await s.either('call', 'add', [n]), s.added(n))],

  eval: [4, async (s, n) => assert.deepEqual(await s.either('eval', `add(${n})`), s.added(n))],

  burst: [
    4,
    async (s, n) => {
      const numbers = Array.from({ length: 1 + (n % 40) }, (_, i) => n + i);
      const calls = numbers.map((each) => s.tenant.call('add', [each]));
      // A synchronous call may run anywhere among them.
      assert.equal(s.tenant.callSync('echo', [n]), n);
      assert.deepEqual(
        await Promise.all(calls),
        numbers.map((each) => s.added(each)),
      );
    },
  ],

  value: [
    4,
    async (s) => {
      const value = s.pick(VALUES);
      const echoed = await s.either('call', s.pick(['echo', 'now']), [value]);
      assert.deepEqual(echoed, structuredClone(value));
    },
  ],

  largeValue: [
    2,
    async (s, n) => {
      const value = s.pick([
        () => `${s.id}é`.repeat(300 * n),
        () => new Uint8Array(2000 * n).map((_, i) => i % 251),
        () => Array.from({ length: 10 * n }, (_, i) => ({ i, name: `n${i}` })),
      ])();
      assert.deepEqual(await s.tenant.call(s.pick(['echo', 'later']), [value]), value);
      assert.deepEqual(s.tenant.callSync('echo', [value]), value);
    },
  ],

  module: [
    3,
    async (s, n) => {
      await s.either('import', 'main', { as: 'main' });
      assert.equal(await s.either('call', 'main.next', [n]), (s.state.sum += 2 * n));
      assert.equal(await s.tenant.eval(`import('leaf').then(({ twice }) => twice(${n}))`), 2 * n);
      await assert.rejects(s.either('import', `missing${n}`), /Cannot find module/);
    },
  ],

  hostFunction: [
    6,
    async (s, n) => {
      assert.deepEqual(await s.tenant.call('addLater', [n]), s.added(n));
      assert.deepEqual(await s.either('call', 'reenter', [n]), s.added(n));
      await assert.rejects(s.tenant.call('refuse', [`no ${n}`]), new RangeError(`no ${n}`));
    },
  ],

  manyHostCalls: [
    1,
    async (s, n) => {
      const source = `Promise.all(Array.from({ length: ${2 * n} }, (_, i) => later(i)))`;
      assert.deepEqual(await s.tenant.eval(source), [...Array(2 * n).keys()]);
    },
  ],

  timers: [
    3,
    async (s, n) => {
      const source = `new Promise((resolve) => {
        clearTimeout(setTimeout(add, 1, 1));
        setTimeout(add, 1, ${n});
        setTimeout(() => resolve(add(0)), 2);
      })`;
      assert.deepEqual(await s.either('eval', source), s.added(n));
    },
  ],

  leftOverWork: [
    2,
    async (s, n) => {
      const finished = s.signalled();
      await s.either('eval', `setTimeout(() => addLater(${n}).then(signal)); 0`);
      // Work that a call has left does not keep Node alive, but the soak's server does.
      await finished;
      assert.deepEqual(await s.tenant.call('add', [0]), s.added(n));
    },
  ],

  logs: [
    3,
    async (s, n) => {
      await s.either('eval', `for (let i = 0; i < ${n % 50}; i++) console.log(id, i)`);
      assert.deepEqual(
        s.lines.splice(0),
        Array.from({ length: n % 50 }, (_, i) => `${s.id} ${i}`),
      );
    },
  ],

  errors: [
    2,
    async (s, n) => {
      await assert.rejects(s.either('eval', `throw new TypeError('${n}')`), new TypeError(`${n}`));
      await s.either('eval', `Promise.reject(${n}); 0`);
      await eventually(() => s.reports.length > 0);
      assert.deepEqual(s.reports.splice(0), [n]);
    },
  ],

  timeout: [
    2,
    async (s, n) => {
      const source = s.pick(ENDLESS);
      const options = { timeoutMs: 1 + (n % 8) };
      const call = /for/.test(source)
        ? s.either('eval', source, options)
        : s.tenant.eval(source, options);
      await assertRejects(call, 'ERR_DONKY_TIMEOUT');
    },
  ],

  abort: [
    2,
    async (s, n) => {
      const [stop, running] = [new AbortController(), s.signalled()];
      const call = s.tenant.eval(`signal(); ${s.pick(ENDLESS)}`, { signal: stop.signal });
      const next = s.tenant.call('add', [n]);
      if (n % 2) await running;
      stop.abort(n);
      await assert.rejects(call, (reason) => reason === n);
      assert.deepEqual(await next, s.added(n));
    },
  ],

  checkpoint: [
    2,
    (s) => {
      s.tenant.checkpoint();
      s.saved = { ...s.state };
    },
  ],

  reset: [
    3,
    async (s, n) => {
      const failed = n % 2 ? await leaveCalls(s, DISPOSED) : undefined;
      s.tenant.reset();
      await failed?.();
      s.restart();
    },
  ],

  droppedWork: [
    2,
    async (s, n) => {
      // The host takes 1,024 of the calls, and the rest never reach it.
      const work = ['setTimeout(add, 1e5, 1)', 'for (let i = 0; i < 1030; i++) never()'];
      await s.either('eval', `${s.pick(work)}; 0`);
      if (n % 2) s.tenant.reset();
      else s.tenant.checkpoint();
      if (n % 2) s.restart();
      else s.saved = { ...s.state };
      await assertReported(s, DISPOSED);
    },
  ],

  dispose: [
    1,
    async (s, n) => {
      const failed = n % 2 ? await leaveCalls(s, DISPOSED) : undefined;
      s.tenant.dispose();
      await failed?.();
      await assertEnded(s);
    },
  ],

  die: [
    1,
    async (s, n) => {
      const crash = s.armed && n % 4 > 0;
      const call = s.either('eval', crash ? 'write64(8n, 0n)' : HOARD);
      if (crash) await assertRejects(call, 'ERR_DONKY_FAULT', { address: 8n, access: 'write' });
      else await assertRejects(call, 'ERR_DONKY_MEMORY_LIMIT');
      await assertEnded(s);
    },
  ],

  pool: [
    4,
    async (s, n, { pool }) => {
      const lent = await pool.run(async (tenant) => {
        assert.deepEqual(await tenant.call('addLater', [n]), ['pool', n]);
        if (n % 16 === 0) tenant.checkpoint();
        if (n % 16 === 1) tenant.dispose();
        if (n % 16 === 2) await assertRejects(tenant.eval(HOARD), 'ERR_DONKY_MEMORY_LIMIT');
        return tenant;
      });
      await assertRejects(lent.call('add', [1]), DISPOSED);
    },
  ],

  request: [
    4,
    async (s, n, { origin }) => {
      const [name, body] = [s.pick(['shared', 'fresh']), `${s.id} `.repeat(n % 2 ? n : 40 * n)];
      const headers = { host: `${name}.localhost` };
      const response = await ask(origin, `/?n=${n}`, {
        method: 'POST',
        headers,
        body,
        agent: false,
      });
      const [count, ...rest] = JSON.parse(response.body);
      assert.deepEqual([response.status, name === 'shared' || count === 1], [200, true]);
      assert.deepEqual(rest, [`${n}`, body]);
    },
  ],

  isolatedVm: [
    1,
    async (s, n) => {
      const isolate = new ivm.Isolate({ memoryLimit: 16 });
      try {
        const context = await isolate.createContext();
        await context.global.set('twice', new ivm.Reference(async (each) => 2 * each));
        context.global.setSync('data', new ivm.ExternalCopy({ n }).copyInto());
        const source = '() => twice.apply(undefined, [data.n], { result: { promise: true } })';
        const run = await context.eval(source, { reference: true });
        assert.equal(await run.apply(undefined, [], { result: { promise: true } }), 2 * n);
        await assert.rejects(context.eval('for (;;);', { timeout: 2 }), /timed out/);
        assert.equal(context.evalSync('data.n'), n);
      } finally {
        isolate.dispose();
      }
    },
  ],
};
