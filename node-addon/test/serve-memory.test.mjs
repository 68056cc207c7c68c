// What the server counts for a site, and what a sweep costs.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, it } from 'node:test';
import { KeptVersions } from '../../dist/serve/kept-versions.js';
import { MemoryBudget } from '../../dist/serve/memory-budget.js';
import { spacesOf, statusOf } from './proc.mjs';
import { eventually, saying, serve, site } from './serving.mjs';
import { onEachBackend } from './support.mjs';

const MB = 2 ** 20;

async function countedBy(handler) {
  const lines = (await handler.metrics()).matchAll(/^donky_tenant_memory_bytes\S+ (\d+)/gm);
  return [...lines].reduce((sum, [, bytes]) => sum + Number(bytes), 0);
}

onEachBackend(({ isolation }) => {
  const ended = (logged) => logged('stop').map(({ tenant, reason }) => `${tenant} ${reason}`);

  if (isolation === 'spaces') {
    it('counts a small site at what the kernel says, which is under a MiB', async (context) => {
      const names = Array.from({ length: 30 }, (_, i) => `t${i}`);
      const source = site('return Response.json(new URL(request.url).pathname)');
      const files = Object.fromEntries(names.map((name) => [`${name}/index.js`, source]));
      const { body, handler, logged } = await serve(context, files, {
        isolation,
        totalMemoryMb: 33,
      });
      for (const name of [...names, ...names]) assert.equal(await body(`/${name}/x`), '"/x"');
      const privateBytes = (pid) => {
        const pages = /^Anonymous:\s+(\d+)/m.exec(
          readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'),
        );
        return 1024 * (Number(pages[1]) + parseInt(statusOf(pid).VmPTE));
      };
      // Two of them are spares.
      const sizes = spacesOf()
        .spaces.map(privateBytes)
        .sort((a, b) => a - b);
      const real = sizes.slice(0, names.length).reduce((a, b) => a + b);
      const counted = await countedBy(handler);
      assert.ok(counted >= real && counted < names.length * MB, `${counted} for ${real}`);
      assert.deepEqual(ended(logged), []);
    });
  }

  const hiders = {
    'from a timer, after its response': site(
      `setTimeout(() => (globalThis.kept = new Uint8Array(90 * ${MB}).fill(1)), 1500); return new Response()`,
    ),
    'that it has yet to write': site(
      `globalThis.kept = new Uint8Array(90 * ${MB}); return new Response()`,
    ),
    'in the state that a fresh site is reset to': `globalThis.kept = new Uint8Array(90 * ${MB}).fill(1); ${saying('')}`,
  };
  describe('the total', { concurrency: true }, () => {
    for (const [where, source] of Object.entries(hiders)) {
      it(`has a site's memory ${where}`, async (context) => {
        const files = { 'a/index.js': source, 'a/donky.json': { fresh: where.includes('fresh') } };
        const tight = await serve(context, files, { isolation, totalMemoryMb: 80 });
        const roomy = await serve(context, files, { isolation, totalMemoryMb: 1000 });
        await Promise.all([tight.get('/a/'), roomy.get('/a/')]);
        await eventually(() => ended(tight.logged).includes('a memory'));
        await eventually(async () => (await countedBy(roomy.handler)) > 90 * MB);
        assert.deepEqual(ended(roomy.logged), []);
      });
    }
  });
});

describe('a sweep', () => {
  /** `used` is the time of the last request of each. */
  async function budgetOf(maxBytes, used) {
    const budget = new MemoryBudget(maxBytes, Infinity);
    const [looks, stopped] = [new Set(), []];
    const instances = used.map((lastUsed, id) => ({
      id,
      lastUsed,
      idle: true,
      memoryBytes: MB,
      measure: () => looks.add(id),
      mayHaveGrown: () => looks.add(id),
      stopIfDead() {},
      stop() {
        this.idle = false;
        stopped.push(id);
        budget.remove(this);
      },
    }));
    for (const instance of instances) await budget.admit(instance, async () => {});
    const sweep = () => {
      looks.clear();
      Array.from(budget.sweep());
      return new Set(looks);
    };
    return { budget, instances, stopped, sweep };
  }

  it('looks at a few resting instances, each in its turn, and at all that have woken', async () => {
    const { budget, instances, sweep } = await budgetOf(Infinity, Array(2000).fill(-5000));
    assert.equal(sweep().size, 2000);
    const seen = Array.from({ length: 250 }, sweep);
    assert.deepEqual(new Set(seen.map(({ size }) => size)), new Set([8]));
    assert.equal(new Set(seen.flatMap((each) => [...each])).size, 2000);
    instances[1000].idle = false;
    budget.wake(instances[1000]);
    assert.ok([sweep(), sweep()].every((each) => each.has(1000)));
  });

  it('retires the idle by their last use, and then the largest', async () => {
    const future = performance.now() + 1e6;
    const used = [-3000, future + 1, -5000, future, -4000, future, future];
    const { instances, stopped, sweep } = await budgetOf(7 * MB, used);
    sweep();
    instances[5].idle = instances[6].idle = false;
    instances[6].memoryBytes = 7 * MB;
    sweep();
    assert.deepEqual(stopped, [2, 4, 0, 3, 1, 6]);
  });
});

it('keeps versions in a quarter of the total, and drops the largest first', () => {
  const kept = new KeptVersions(40 * MB);
  const dropped = [];
  for (const [name, mb] of Object.entries({ a: 1, b: 6, c: 1, d: 2, e: 1, f: 3, g: 3 })) {
    const version = { discard: () => (dropped.push(name), kept.delete(version)) };
    kept.set(version, mb * MB);
  }
  assert.deepEqual([dropped, kept.bytes], [['b', 'd'], 9 * MB]);
});
