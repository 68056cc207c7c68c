// What the kernel says about this process and the processes of `spaces`.
import { readdirSync } from 'node:fs';
import { isKilled, mappingsOf, readIfAlive, spaceIds } from '../../exploit-sim/mappings.mjs';

export { mappingsOf };

export function statusOf(pid) {
  const lines = readIfAlive(`/proc/${pid}/status`).matchAll(/^(\w+):\s*(.*?)\s*$/gm);
  return Object.fromEntries([...lines].map(([, name, value]) => [name, value]));
}

export function isRunning(pid) {
  return /^[RSD]/.test(statusOf(pid).State ?? '');
}

/** The first is the process's own ID. */
export function threadsOf(pid) {
  return readdirSync(`/proc/${pid}/task`)
    .map(Number)
    .sort((a, b) => (b === pid) - (a === pid));
}

function childrenOf(parent) {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.map(Number).filter((pid) => {
    const status = statusOf(pid);
    return status.PPid === String(parent) && status.Name === 'donky-space';
  });
}

/** Disposal kills a space and does not wait for it, so for a moment it is in `all` alone. */
export function spacesOf(host = process.pid) {
  // It waits for the spares to go.
  if (host === process.pid) spaceIds();
  const [template] = childrenOf(host);
  const all = template ? childrenOf(template) : [];
  const spaces = all.filter((pid) => !isKilled(pid));
  return { template, spaces, all };
}

const ARENAS_BEGIN = 1n << 40n;
const ARENA_SIZE = 120n << 30n;

/** The mappings in the arena of an armed tenant. Under `spaces` it must be the only tenant. */
export function arenaOf(tenant) {
  const address = tenant.evalSync('addressOf((globalThis.landmark ??= new ArrayBuffer(8)))');
  const begin = address - ((address - ARENAS_BEGIN) % ARENA_SIZE);
  const pid = tenant.isolation === 'spaces' ? spacesOf().spaces[0] : 'self';
  return mappingsOf(pid).filter(
    (mapping) => mapping.end > begin && mapping.begin < begin + ARENA_SIZE,
  );
}
