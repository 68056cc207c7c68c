// What the engine is made to do while it is traced: one tenant for each stage, from the commonest
// work to the rarest. main.mjs runs it, with the engine's path.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { ENGINE, Tenant } from '../../dist/tenant/tenant.js';

const library = (/** @type {string} */ name) =>
  readFileSync(createRequire(import.meta.url).resolve(name), 'utf8');

const EVERYDAY = `
  class Order {
    #items = new Map();
    add(name, price) { this.#items.set(name, price); return this }
    get total() { return [...this.#items.values()].reduce((sum, price) => sum + price, 0) }
  }
  var work = (n) => {
    const rows = JSON.parse(JSON.stringify([{ id: n, name: 'row ' + n, price: n / 7, tags: ['a'] }]));
    const { name, price, ...rest } = rows[0];
    try { null.field } catch (error) { rest.error = error.stack }
    const words = name.toUpperCase().replace(/(\\w+) (\\d+)/g, '$2,$1').split(',').sort();
    return \`\${new Order().add(words.join(), price).total.toFixed(2)} \${new Date(n).toISOString()}\` +
      Object.keys(rest) + parseFloat(words[0]) + Math.random() + new Uint8Array(n % 99).length;
  };`;

/** @type {((tenant: Tenant) => unknown)[]} */
const STAGES = [
  async (tenant) => {
    tenant.evalSync('1 + 1');
    tenant.evalSync('function add(a, b) { return a + b } var twice = (x) => ({ x: x * 2 })');
    tenant.callSync('add', [1, 2]);
    await tenant.call('twice', [3]);
    await tenant.eval('echo("text")');
  },
  async (tenant) => {
    tenant.evalSync(
      `${EVERYDAY} work(1); new URL('https://example.com/?a=1').searchParams.get('a')`,
    );
    await tenant.eval('Response.json({ a: 1 }).text()');
    tenant.evalSync(`${library('lodash')}; _.chunk([1, 2, 3], 2)`);
  },
];

for (const stage of STAGES) {
  const options = { [ENGINE]: process.argv[2], timeoutMs: Infinity, backgroundThreads: 1 };
  const tenant = new Tenant({ ...options, isolation: 'spaces', globals: { echo: String } });
  await stage(tenant);
  tenant.dispose();
}
