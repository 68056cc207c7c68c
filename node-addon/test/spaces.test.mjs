// What the process of a space has, and how it ends.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { lstatSync, openSync, readFileSync, readdirSync, readlinkSync } from 'node:fs';
import { basename } from 'node:path';
import { it } from 'node:test';
import { isRunning, mappingsOf, spacesOf, statusOf, threadsOf } from './proc.mjs';
import { PATIENT, ROOT, assertFails, onEachBackend, until } from './support.mjs';

onEachBackend(
  ({ create }) => {
    it("has no privilege, and none of the host's memory, environment or descriptors", () => {
      openSync(process.execPath);
      create();
      const {
        template,
        spaces: [pid],
      } = spacesOf();
      // The agent, and one context with a filter more.
      const threads = threadsOf(pid).map(statusOf);
      const filters = Number(statusOf(process.pid).Seccomp_filters);
      assert.deepEqual(
        threads.map((status) => status.Seccomp_filters - filters),
        [1, 2],
      );
      for (const status of threads) {
        assert.deepEqual(
          [status.NoNewPrivs, BigInt(`0x${status.CapPrm}`), BigInt(`0x${status.CapEff}`)],
          ['1', 0n, 0n],
        );
        assert.ok(!status.Uid.split('\t').includes('0'), status.Uid);
      }
      // Its socket, and the writing ends of the two doorbells.
      assert.deepEqual(readdirSync(`/proc/${pid}/fd`), ['0', '8', '9']);
      for (const fd of [8, 9]) {
        assert.match(readlinkSync(`/proc/${pid}/fd/${fd}`), /^pipe:/);
        assert.equal(lstatSync(`/proc/${pid}/fd/${fd}`).mode & 0o600, 0o200);
      }
      assert.notEqual(readlinkSync(`/proc/${pid}/fd/0`), readlinkSync(`/proc/${template}/fd/0`));
      assert.deepEqual(readdirSync(`/proc/${template}/fd`), ['0']);
      assert.equal(readFileSync(`/proc/${pid}/environ`, 'utf8'), '');
      const names = new Set(mappingsOf(pid).map((mapping) => basename(mapping.name)));
      for (const name of ['', '[vsyscall]']) names.delete(name);
      assert.deepEqual([...names].sort(), [
        'donky-engine',
        'donky-space',
        'memfd:donky-bridge (deleted)',
        'memfd:donky-orders (deleted)',
        'memfd:donky-snapshot (deleted)',
      ]);
    });

    it('sleeps when it is idle', { timeout: PATIENT }, async () => {
      const tenant = create();
      const [pid] = spacesOf().spaces;
      await until(() => threadsOf(pid).every((thread) => statusOf(thread).State.startsWith('S')));
      assert.equal(tenant.evalSync('1 + 1'), 2);
    });

    it('is ended at its deadline even if something has stopped it', () => {
      const tenant = create();
      process.kill(spacesOf().spaces[0], 'SIGSTOP');
      assertFails(() => tenant.evalSync('for (;;);', { timeoutMs: 10 }), 'ERR_DONKY_TIMEOUT');
      assert.deepEqual(spacesOf().spaces, []);
    });

    it('is killed as soon as it is disposed or ended, and soon gone', async () => {
      const [first, second] = [create(), create({ memoryMb: 16 })];
      assert.equal(spacesOf().spaces.length, 2);
      first.dispose();
      assertFails(() => second.evalSync('Array(1e7).fill(1.5)'), 'ERR_DONKY_MEMORY_LIMIT');
      assert.deepEqual(spacesOf().spaces, []);
      await until(() => spacesOf().all.length === 0);
    });

    it(
      'is reported when something kills it or the template, and new tenants work',
      { timeout: PATIENT },
      async () => {
        for (const victim of [({ spaces }) => spaces[0], ({ template }) => template]) {
          const tenant = create();
          const processes = spacesOf();
          process.kill(victim(processes), 'SIGKILL');
          await until(() => !isRunning(processes.spaces[0]));
          assertFails(() => tenant.evalSync('1'), 'ERR_DONKY_FAULT', {
            message: /lost its process/,
          });
        }
        assert.equal(create().evalSync('1 + 1'), 2);
      },
    );

    it('ends when the host is killed, idle or busy', { timeout: PATIENT }, async () => {
      const script = `const { Tenant } = require(process.argv[1]);
      const options = { isolation: 'spaces', timeoutMs: Infinity };
      globalThis.idle = new Tenant(options);
      new Tenant(options).evalSync('console.log("ready"); for (;;);')`;
      const host = spawn(process.execPath, ['-e', script, ROOT]);
      await once(host.stdout, 'data');
      const { template, spaces } = spacesOf(host.pid);
      assert.equal([template, ...spaces].filter(isRunning).length, 3);
      host.kill('SIGKILL');
      await until(() => ![template, ...spaces].some(isRunning));
    });
  },
  ['spaces'],
);
