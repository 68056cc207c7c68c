// A space or the template that something outside has stopped or killed.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { TenantPool } from '../../dist/index.js';
import { isRunning, spacesOf, statusOf } from './proc.mjs';
import { PATIENT, assertFails, assertRejects, onEachBackend, until } from './support.mjs';

const isDead = (pid) => /^(Z|$)/.test(statusOf(pid).State ?? '');

async function stop(context, pid) {
  process.kill(pid, 'SIGSTOP');
  context.after(() => isDead(pid) || process.kill(pid, 'SIGKILL'));
  await until(() => statusOf(pid).State.startsWith('T'));
}

onEachBackend(
  ({ create }) => {
    const options = { timeout: PATIENT };

    it('ends a stopped space that is called, even with no deadline', options, async (context) => {
      const bystander = create();
      for (const fails of [
        (tenant) => assertFails(() => tenant.evalSync('1'), 'ERR_DONKY_TIMEOUT'),
        (tenant) => assertRejects(tenant.eval('1'), 'ERR_DONKY_TIMEOUT'),
      ]) {
        const before = spacesOf().spaces;
        const tenant = create({ timeoutMs: Infinity });
        const pid = spacesOf().spaces.find((each) => !before.includes(each));
        await stop(context, pid);
        await fails(tenant);
        assert.ok(tenant.disposed);
        await until(() => isDead(pid));
      }
      assert.equal(bystander.evalSync('1 + 1'), 2);
    });

    it('keeps a space that is stopped and continued while idle', options, async (context) => {
      const tenant = create();
      const [pid] = spacesOf().spaces;
      await stop(context, pid);
      assert.equal(tenant.disposed, false);
      process.kill(pid, 'SIGCONT');
      assert.equal(tenant.evalSync('1 + 1'), 2);
    });

    it('knows that a killed space is dead, without a call', options, async () => {
      const tenant = create();
      process.kill(spacesOf().spaces[0], 'SIGKILL');
      await until(() => tenant.disposed);
      assertFails(() => tenant.evalSync('1'), 'ERR_DONKY_DISPOSED', {
        message: /lost its process/,
      });
    });

    it('lends no tenant whose space was killed in the pool', options, async () => {
      const pool = new TenantPool({ size: 1, isolation: 'spaces' });
      try {
        await pool.run((tenant) => tenant.eval('1'));
        await until(() => spacesOf().spaces.length === 1);
        const [pid] = spacesOf().spaces;
        process.kill(pid, 'SIGKILL');
        await until(() => isDead(pid) && Number(statusOf(pid).Threads ?? 1) === 1);
        assert.equal(await pool.run((tenant) => tenant.eval('1 + 1')), 2);
      } finally {
        pool.dispose();
      }
    });

    it(
      'goes on without a stopped template, and still kills its spaces',
      options,
      async (context) => {
        const [survivor, ...doomed] = [create(), create(), create()];
        survivor.evalSync('var kept = 7');
        const { template, spaces } = spacesOf();
        await stop(context, template);
        assert.equal(create().evalSync('1 + 1'), 2);
        assert.equal(survivor.evalSync('kept'), 7);

        for (const pid of spaces) await stop(context, pid);
        for (const [i, tenant] of doomed.entries()) {
          tenant.dispose();
          await until(() => spaces.filter(isDead).length === i + 1);
        }
        // The old template goes with the last of its spaces.
        survivor.dispose();
        await until(() => [template, ...spaces].every(isDead));
        assert.ok(isRunning(spacesOf().template));
      },
    );
  },
  ['spaces'],
);
