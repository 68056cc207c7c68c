// What this process and all below it use, from /proc.
import { readFileSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const TICKS_PER_SECOND = 100;
const SETTLE_LIMIT_MS = 5000;

/**
 * A process or a thread may end at any moment.
 * @template T
 * @param {() => T} read
 * @param {T} ended
 */
function ifAlive(read, ended) {
  try {
    return read();
  } catch (error) {
    const { code } = /** @type {NodeJS.ErrnoException} */ (error);
    if (code === 'ENOENT' || code === 'ESRCH') return ended;
    throw error;
  }
}

const read = (/** @type {string} */ path) =>
  ifAlive(() => readFileSync(`/proc/${path}`, 'utf8'), '');

/** @type {(text: string, name: string) => number} */
const field = (text, name) => Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(text)?.[1] ?? 0);

/** The fields of a `stat` file after the name, from the state on. */
function statOf(/** @type {string} */ path) {
  const text = read(`${path}/stat`);
  return text.slice(text.lastIndexOf(')') + 2).split(' ');
}

/**
 * A process, and then all below it.
 * @param {Map<string, string>} parents of the processes that need not be read again
 */
export function family(root = process.pid, parents = new Map()) {
  const all = new Set(readdirSync('/proc').filter((name) => /^\d+$/.test(name)));
  for (const pid of parents.keys()) if (!all.has(pid)) parents.delete(pid);
  const children = /** @type {Map<string, string[]>} */ (new Map());
  for (const pid of all) {
    const parent = parents.get(pid) ?? statOf(pid)[1] ?? '';
    parents.set(pid, parent);
    children.set(parent, [...(children.get(parent) ?? []), pid]);
  }
  const pids = [String(root)];
  for (const pid of pids) pids.push(...(children.get(pid) ?? []));
  return pids;
}

/** @param {string[]} pids */
function threadsOf(pids) {
  return pids.flatMap((pid) =>
    ifAlive(() => readdirSync(`/proc/${pid}/task`), []).map((task) => `${pid}/task/${task}`),
  );
}

/** The CPU time of each thread of the other processes in the family, so that spinning shows. */
export function othersSeconds() {
  const threads = threadsOf(family().slice(1));
  return new Map(threads.map((each) => [each, (parseInt(read(`${each}/schedstat`)) || 0) / 1e9]));
}

/**
 * A clock that runs while any core is busy. A process that has ended leaves no count of its own,
 * and the kernel frees some of its memory on threads that belong to no process.
 */
export function machineSeconds() {
  const cores = read('stat').match(/^cpu\d.*/gm) ?? [];
  const now = performance.now() / 1000;
  return cores.reduce((sum, line) => {
    // Linux times these exactly, and only samples the others.
    const [, , , , idle = 0, waiting = 0, , , stolen = 0] = line.split(' ').map(Number);
    return sum + now - (idle + waiting + stolen) / TICKS_PER_SECOND;
  }, 0);
}

/** Reading them all at each look would take as long as a short test. */
const knownParents = /** @type {Map<string, string>} */ (new Map());

/** Waits for the work that was left to other threads and processes, such as freeing a tenant. */
export async function settle() {
  const self = `${process.pid}/task/${process.pid}`;
  const start = performance.now();
  do {
    if (performance.now() - start > SETTLE_LIMIT_MS) {
      throw new Error(`threads were still running ${SETTLE_LIMIT_MS} ms after the work had ended`);
    }
    await sleep(1);
  } while (
    threadsOf(family(process.pid, knownParents)).some(
      (each) => each !== self && /[RD]/.test(statOf(each)[0] ?? ''),
    )
  );
}

/** Anonymous and shared pages, each counted once, and page tables. In KiB. */
export function familyMemory(root = process.pid) {
  return family(root).reduce((sum, pid) => {
    const pages = read(`${pid}/smaps_rollup`);
    const tables = field(read(`${pid}/status`), 'VmPTE');
    return sum + field(pages, 'Pss_Anon') + field(pages, 'Pss_Shmem') + tables;
  }, 0);
}

/** The whole machine's records of processes, threads and mappings, and their stacks. In KiB. */
export function kernelMemory() {
  const text = read('meminfo');
  return field(text, 'SUnreclaim') + field(text, 'KernelStack');
}

/** The command that keeps a program on the first core which this process may use. */
export function oneCoreCommand() {
  return ['taskset', '--cpu-list', String(field(read('self/status'), 'Cpus_allowed_list'))];
}
