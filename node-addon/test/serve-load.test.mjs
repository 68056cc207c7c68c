import assert from 'node:assert/strict';
import { it } from 'node:test';
import { ARMED } from '../../exploit-sim/index.js';
import { saying, serve, site } from './serving.mjs';
import { onEachBackend, sized } from './support.mjs';

const BAD = [
  'for (;;);',
  'for (;;) await 0;',
  '(globalThis.kept ??= []).push(new Array(1e6).fill(0.5)); return new Response()',
  'for (const all = []; ; ) all.push("x".repeat(1e6).split(""))',
  'write64(8n, 0n)',
];
const GOOD = sized(50, 500) - BAD.length;
const ROUNDS = 6;

onEachBackend(({ isolation }) => {
  it(`loses no request of ${GOOD} tenants while five loop, leak and crash`, async (context) => {
    const files = {};
    for (let i = 0; i < GOOD; i++) files[`good${i}/index.js`] = saying(`good${i}`);
    for (const [i, source] of BAD.entries()) {
      files[`bad${i}/index.js`] = site(source);
      files[`bad${i}/donky.json`] = { timeoutMs: 1000, memoryMb: 32 };
    }
    const options = {
      isolation,
      ...ARMED,
      totalMemoryMb: 16_384,
      idleMs: Infinity,
      logRequests: false,
    };
    const { get, status, logged } = await serve(context, files, options);

    let asked = 0;
    const failures = BAD.map(() => 0);
    const going = () => asked < ROUNDS * GOOD || failures.includes(0);
    const bad = BAD.map(async (_, i) => {
      while (going()) if ((await status(`/bad${i}/`)) >= 500) failures[i]++;
    });
    const good = Array.from({ length: 32 }, async () => {
      while (going()) {
        const name = `good${(asked++ * 7) % GOOD}`;
        const response = await get(`/${name}/`);
        assert.deepEqual([response.status, response.body], [200, name]);
      }
    });
    await Promise.all([...good, ...bad]);
    context.diagnostic(JSON.stringify({ asked, failures }));
    const ofGood = (event) => logged(event).filter(({ tenant }) => tenant.startsWith('good'));
    assert.deepEqual([ofGood('start').length, ofGood('stop').length], [GOOD, 0]);
  });
});
