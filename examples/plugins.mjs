// Customers' scripts that await the host's data, and one of them that never finishes.
import { DonkyError, Tenant } from 'donky';

const prices = new Map([['tea', 4]]);
const scripts = {
  alice: 'async function total(item, count) { return (await price(item)) * count * 0.5 }',
  bob: 'function total() { for (;;); }',
};

const totals = Object.entries(scripts).map(async ([name, script]) => {
  const tenant = new Tenant({
    globals: { price: async (/** @type {string} */ item) => prices.get(item) },
  });
  try {
    await tenant.eval(script, { filename: `${name}.js` });
    return `${name}: ${await tenant.call('total', ['tea', 3], { timeoutMs: 2000 })}`;
  } catch (error) {
    if (!(error instanceof DonkyError)) throw error;
    return `${name}: ${error.code}`;
  } finally {
    tenant.dispose();
  }
});
console.log((await Promise.all(totals)).join('\n'));
