// Things that a host program does beside its tenants. host.test.mjs runs each in a process of its own,
// because they change the whole process or end it. DONKY_ISOLATION names the backend.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
import { createRequire } from 'node:module';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Worker, isMainThread, parentPort, workerData } from 'node:worker_threads';
import { Tenant } from '../../dist/index.js';
import { WASM } from './wasm.mjs';

const OUT = process.arch === 'riscv64' ? 'out/riscv' : 'out';
const loadAddon = () => createRequire(import.meta.url)(`../../${OUT}/late-addon.node`);
const create = (options) => new Tenant({ timeoutMs: Infinity, ...options });

function spin(tenant, ms) {
  const script = `{ const end = Date.now() + ${ms}; let n = 0; while (Date.now() < end) for (let i = 0; i < 1e4; i++) n ^= i; 'spun' }`;
  assert.equal(tenant.evalSync(script), 'spun');
}

/** Has another process send `signal` while this one's main thread is in a tenant. */
function signalSoon(signal) {
  return once(spawn('sh', ['-c', `sleep 0.1; kill -${signal.slice(3)} ${process.pid}`]), 'exit');
}

const bridges = () => readFileSync('/proc/self/maps', 'utf8').includes('donky-bridge');

async function untilNoTenant() {
  for (let round = 0; bridges(); round++) {
    assert.ok(round < 200, 'a tenant was never freed');
    await sleep(round);
    globalThis.gc();
  }
}

/** For a worker. */
function signalling() {
  const ready = () => parentPort.postMessage('ready');
  const tenant = create({
    globals: { ready, work() {}, nest: (source) => tenant.evalSync(source) },
  });
  return tenant;
}

const SCENARIOS = {
  async signals() {
    // Listening for a signal does not keep Node alive.
    const alive = setTimeout(() => assert.fail('a signal was lost'), 120_000);
    const early = once(process, 'SIGUSR2');
    const tenant = create();
    const late = ['SIGINT', 'SIGHUP'].map((signal) => once(process, signal));
    const senders = ['SIGUSR2', 'SIGINT', 'SIGHUP'].map(signalSoon);
    spin(tenant, 800);
    await Promise.all([early, ...late, ...senders]);
    // And with no tenant running.
    await Promise.all([once(process, 'SIGUSR2'), signalSoon('SIGUSR2')]);
    clearTimeout(alive);
    spin(tenant, 1);
  },

  async children() {
    const signalState = async () =>
      (await promisify(execFile)('grep', ['^Sig[BI]', '/proc/self/status'])).stdout;
    const ownMask = () => /^SigBlk.*/m.exec(readFileSync('/proc/thread-self/status', 'utf8'))[0];
    const before = [await signalState(), ownMask()];
    const tenant = create();
    const child = signalState();
    spin(tenant, 300);
    assert.deepEqual([await child, ownMask()], before);
  },

  async profiler() {
    const tenant = create();
    const session = new Session();
    session.connect();
    await session.post('Profiler.enable');
    await session.post('Profiler.start');
    spin(tenant, 500);
    const { profile } = await session.post('Profiler.stop');
    assert.ok(profile.samples.length > 10);
    assert.ok(profile.nodes.some((node) => node.callFrame.functionName === 'evalSync'));
  },

  spin() {
    spin(create(), 300);
  },

  lateAddon() {
    const tenant = create();
    const addon = loadAddon();
    addon.startTimer();
    spin(tenant, 300);
    assert.ok(addon.ticks() > 5);
  },

  wasm() {
    const { load } = new WebAssembly.Instance(new WebAssembly.Module(WASM)).exports;
    const trap = () => assert.throws(() => load(2 ** 20), WebAssembly.RuntimeError);
    create({ globals: { trap } }).evalSync('trap()');
    trap();
  },

  async workers() {
    const start = (job) => new Worker(new URL(import.meta.url), { workerData: job });
    const tenant = create();
    const answers = [1, 2].map(() => once(start('answer'), 'message'));
    spin(tenant, 300);
    assert.deepEqual(await Promise.all(answers), [['ERR_DONKY_TIMEOUT'], ['ERR_DONKY_TIMEOUT']]);
    const busy = start('callForEver');
    await once(busy, 'message');
    await busy.terminate();
    spin(tenant, 1);
  },

  answer() {
    spin(create(), 100);
    try {
      create().evalSync('for (;;);', { timeoutMs: 50 });
    } catch (error) {
      parentPort.postMessage(error.code);
    }
  },

  callForEver() {
    const globals = { ready: () => parentPort.postMessage('ready'), work() {} };
    create({ globals }).evalSync('ready(); for (;;) work()');
  },

  async busyWorkers() {
    const jobs = ['spinForEver', 'spinAside', 'callAside', 'nestAside', 'waitAside'];
    for (const workerData of jobs) {
      const worker = new Worker(new URL(import.meta.url), { workerData });
      await once(worker, 'message');
      await sleep(30);
      await worker.terminate();
    }
    assert.equal(await create().eval('1 + 1'), 2);
    await untilNoTenant();
  },

  spinForEver: () => signalling().evalSync('ready(); for (;;);'),
  spinAside: () => signalling().eval('ready(); for (;;);'),
  callAside: () => signalling().eval('ready(); for (;;) work()'),
  nestAside: () => signalling().eval('nest("ready(); for (;;);")'),
  waitAside() {
    const tenant = signalling();
    void tenant.eval('ready(); for (;;);');
    tenant.evalSync('1');
  },

  async idle() {
    globalThis.kept = [create(), create({ timeoutMs: 1e7 })];
    for (const tenant of globalThis.kept) await tenant.eval('setInterval(() => {}, 1000)');
  },

  async faultyHandler() {
    const tenant = create({ onUnhandledRejection: () => assert.fail('mine') });
    const uncaught = once(process, 'uncaughtException');
    assert.equal(tenant.evalSync('Promise.reject(1); 2'), 2);
    assert.equal((await uncaught)[0].message, 'mine');
  },

  async forgotten() {
    await (async () => {
      const tenant = create({ globals: { self: () => tenant.stats() } });
      tenant.evalSync('self()');
      await tenant.eval('new Promise((resolve) => setTimeout(resolve, 1)).then(() => self())');
      assert.ok(bridges());
    })();
    await untilNoTenant();
  },

  deepStack() {
    const tenant = create({ globals: { one: () => 1 } });
    const descend = () => {
      try {
        descend();
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
        tenant.evalSync('one()');
      }
    };
    descend();
    assert.equal(tenant.evalSync('one()'), 1);
  },

  hugeResult() {
    const script = 'Array.from({ length: 2000 }, () => Array.from({ length: 4000 }, () => "ab"))';
    assert.throws(() => create().evalSync(script), {
      code: 'ERR_DONKY_LIMIT',
      message: /host's heap/,
    });
  },

  async chatter() {
    const tenant = create();
    for (let line = 0; line < 200; line++) {
      tenant.evalSync('console.log("x".repeat(499_999))');
      while (process.stdout.writableLength > 2e6) await setImmediate();
    }
  },

  async heldBack() {
    const tenant = create({ globals: { queued: () => process.stdout.writableLength } });
    const most = await tenant.eval(`let most = 0;
      for (let n = 0; n < 200; n++) { console.log('x'.repeat(499_999)); most = Math.max(most, queued()) }`);
    assert.ok(most < 10e6, String(most));
  },

  flood() {
    const script = 'const line = "x".repeat(1e6); for (;;) console.log(line)';
    assert.throws(() => create().evalSync(script), { code: 'ERR_DONKY_LIMIT', message: /stdout/ });
    process.exit(0);
  },

  crash: () => create({ globals: { crash: loadAddon().crash } }).evalSync('crash()'),
  trap: () => create({ globals: { trap: loadAddon().trap } }).evalSync('trap()'),
  abort: () => create({ globals: { abort: () => process.abort() } }).evalSync('abort()'),
  exit: () => create({ globals: { exit: () => process.exit(7) } }).evalSync('exit()'),

  killed(signal) {
    create({ globals: { go: () => void signalSoon(signal) } }).evalSync('go(); for (;;);');
  },
};

const [name, ...args] = isMainThread ? process.argv.slice(2) : [workerData];
await SCENARIOS[name](...args);
if (isMainThread) console.log('finished');
