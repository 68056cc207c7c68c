// What the kernel says about this process and the processes of `spaces`.
import { readdirSync } from 'node:fs';
import { mappingsOf, spacesOf, statusOf } from '../../exploit-sim/mappings.mjs';

export { mappingsOf, spacesOf, statusOf };

/** The host maps a page of orders for each space. Unlike `spacesOf`, this ends no spare. */
export function countSpaces() {
  return mappingsOf().filter(({ name }) => name.includes('donky-orders')).length;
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

const ARENAS_BEGIN = 1n << 40n;
const ARENA_SIZE = 120n << 30n;

/** On RISC-V an arena has no fixed size or place. Its first and last pages in use have its key. */
function spanOfKey(address) {
  const all = mappingsOf();
  const { key } = all.find(({ begin, end }) => begin <= address && address < end);
  const isOwn = (mapping) => mapping.key === key;
  return all.slice(all.findIndex(isOwn), all.findLastIndex(isOwn) + 1);
}

/** The mappings in the arena of an armed tenant. Under `spaces` it must be the only tenant. */
export function arenaOf(tenant) {
  const address = tenant.evalSync('addressOf((globalThis.landmark ??= new ArrayBuffer(8)))');
  if (tenant.isolation === 'riscv') return spanOfKey(address);
  const begin = address - ((address - ARENAS_BEGIN) % ARENA_SIZE);
  const pid = tenant.isolation === 'spaces' ? spacesOf().spaces[0] : 'self';
  return mappingsOf(pid).filter(
    (mapping) => mapping.end > begin && mapping.begin < begin + ARENA_SIZE,
  );
}
