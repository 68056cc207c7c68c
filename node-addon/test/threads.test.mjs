// V8's background threads: they are the tenant's own, and never outlive what they work for.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Tenant } from '../../dist/index.js';
import { hasCodeKey } from '../../dist/addon/isolation.js';
import { statusOf, threadsOf } from './proc.mjs';
import { MB, PATIENT, assertFails, onEachBackend, until } from './support.mjs';

// It gives the compiler and the collector work.
const WORK = `var work = (rounds) => {
  const kept = [];
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum += (kept[i % 20000] = { i, text: 'n' + i }).i % 7;
  return sum;
}; 0`;
const ROUNDS = 70_000;
const SUM = 3 * ROUNDS;

/** The monitor runs each of a domain's threads on one of the host's. */
function running() {
  return threadsOf(process.pid).filter((id) => statusOf(id).Name === 'donky-thread').length;
}

onEachBackend(({ isolation }) => {
  function create(context, options) {
    const tenant = new Tenant({ isolation, timeoutMs: PATIENT, backgroundThreads: 2, ...options });
    context.after(() => (tenant.dispose(), until(() => running() === 0)));
    tenant.evalSync(WORK);
    return tenant;
  }

  /** A thread may have come and gone by the time that we look. */
  function workUntilAThreadRuns(tenant) {
    do assert.equal(tenant.callSync('work', [ROUNDS]), SUM);
    while (running() === 0);
  }

  it('starts threads only for work, charges them to the tenant, and lets them go', async (context) => {
    const [tenant, alone] = [create(context), create(context, { backgroundThreads: 0 })];
    assert.equal(alone.callSync('work', [ROUNDS]), SUM);
    assert.equal(running(), 0);
    const before = tenant.stats().memoryBytes;
    workUntilAThreadRuns(tenant);
    assert.ok(running() <= 2);
    assert.ok(tenant.stats().memoryBytes > before + MB);
    // On a slow machine they are paused before they finish, and a call lets them go on.
    await until(() => tenant.evalSync('true') && running() === 0);
    workUntilAThreadRuns(tenant);
  });

  it('takes a checkpoint and resets while they run', (context) => {
    const tenant = create(context);
    workUntilAThreadRuns(tenant);
    tenant.evalSync('var mark = 1');
    tenant.checkpoint();
    for (let i = 0; i < 4; i++) {
      workUntilAThreadRuns(tenant);
      assert.equal(tenant.evalSync('mark++'), 1);
      tenant.reset();
    }
    assert.equal(tenant.callSync('work', [ROUNDS]), SUM);
  });

  it('keeps its deadline and its memory limit', (context) => {
    const tenant = create(context, { memoryMb: 48, graceMs: 20_000 });
    workUntilAThreadRuns(tenant);
    assertFails(() => tenant.callSync('work', [Infinity], { timeoutMs: 100 }), 'ERR_DONKY_TIMEOUT');
    assert.equal(tenant.callSync('work', [ROUNDS]), SUM);
    assertFails(
      () => tenant.evalSync('for (const all = []; ; ) all.push(new Array(1000).fill(1.5))'),
      'ERR_DONKY_MEMORY_LIMIT',
    );
    assert.ok(tenant.stats().peakMemoryBytes <= 48 * MB);
  });

  if (!hasCodeKey(isolation)) {
    it('refuses threads where page permissions protect all code', () => {
      const options = { isolation, protectCode: 'all', backgroundThreads: 1 };
      assertFails(() => new Tenant(options), 'ERR_DONKY_UNSUPPORTED', { message: /rules out/ });
    });
  }
});
