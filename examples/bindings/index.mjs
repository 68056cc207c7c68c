// Gives each site a store of its own as `env.KV`, and has one replica run each scheduled event.
//   REDIS_URL=redis://127.0.0.1:6379 npx donky serve examples/bindings/sites --bindings examples/bindings/index.mjs
import { kvNamespace } from './kv.mjs';
import { Store } from './store.mjs';

/** Longer than the clocks of two replicas differ. */
const CLAIM_SECONDS = 3600;

const url = process.env.REDIS_URL;
if (!url)
  throw new Error('Set REDIS_URL, such as redis://127.0.0.1:6379 or unix:///run/redis.sock');
const store = new Store(url);
await store.attempted();

/** @type {import('donky').BindingsFunction} */
export default (site) => ({ KV: kvNamespace(store, site) });

/** @param {import('donky').ScheduleClaim} claim */
export function claimSchedule({ site, cron, scheduledTime }) {
  return store.claim(JSON.stringify([site, cron, scheduledTime]), CLAIM_SECONDS);
}

export function close() {
  store.close();
}
