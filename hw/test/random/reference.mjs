// The reference: what the specification says that a list of episodes must do.
// It shares nothing with the RTL or QEMU, and knows no pipeline, TLB or cache.

/**
 * @typedef {object} Page
 * @property {bigint} key
 * @property {boolean} valid
 * @property {boolean} user
 * @property {boolean} writable
 * @property {boolean} executable
 * @property {bigint[]} words its first few, which are all that is used
 *
 * @typedef {object} Operation
 * @property {'load' | 'store' | 'atomic' | 'call' | 'swap-dkru' | 'ecall' | 'delay'} kind
 * @property {string} name its mnemonic
 * @property {number} size in bytes
 *
 * @typedef {object} Episode a few operations in a row, each with registers of its own
 * @property {Operation[]} operations
 * @property {{ page: number, offset: number, value: bigint }[]} operands
 * @property {boolean} supervisor
 * @property {bigint} dkru
 * @property {bigint} medeleg
 * @property {bigint} sedeleg
 * @property {bigint} ustatus
 * @property {bigint} refill if not zero, the first trap into the monitor loads it and retries
 */

export const MONITOR_BIT = 1n << 63n;
export const CHECK_FETCHES = 4n;
export const PAGES_BASE = 0x10_0000;

/** @type {Record<string, (old: bigint, operand: bigint) => bigint>} */
const ATOMICS = { amoswap: (_, b) => b, amoadd: (a, b) => a + b, amoxor: (a, b) => a ^ b };

/**
 * @param {bigint} dkru
 * @param {bigint} key
 * @param {boolean} write
 */
function keyRule(dkru, key, write) {
  if (dkru & MONITOR_BIT) return 'monitor';
  if (key === 0n) return 'key 0';
  const slots = [0n, 11n, 22n, 33n].map((shift) => (dkru >> shift) & 0x7ffn);
  if (slots.includes(key)) return 'in a slot';
  if (slots.includes(key + 1024n)) return write ? 'write-disabled' : 'read-only';
  return 'in no slot';
}

/**
 * Makes an access that is allowed, and returns its register afterwards.
 * @param {Operation} operation
 * @param {bigint[]} words
 * @param {number} offset
 * @param {bigint} value
 */
function access({ kind, name, size }, words, offset, value) {
  const [index, shift, bits] = [offset >> 3, BigInt(8 * (offset & 7)), 8 * size];
  const word = words[index] ?? 0n;
  const old = BigInt.asUintN(bits, word >> shift);
  if (kind !== 'load') {
    const result = ATOMICS[name.slice(0, -2)]?.(old, value) ?? value;
    words[index] = word ^ ((old ^ BigInt.asUintN(bits, result)) << shift);
  }
  if (kind === 'store') return value;
  return name.endsWith('u') ? old : BigInt.asUintN(64, BigInt.asIntN(bits, old));
}

/**
 * Returns the words that runtime.S logs, each with a description, and how often each rule applied.
 * @param {{ pages: Page[], episodes: Episode[] }} program
 * @param {boolean} donky whether the core has the extension
 */
export function predict({ pages, episodes }, donky) {
  const memory = pages.map((page) => [...page.words]);
  /** @type {{ word: bigint, what: string }[]} */
  const log = [];
  /** @type {Record<string, number>} */
  const rules = {};
  /** @param {string} rule */
  const count = (rule) => (rules[rule] = (rules[rule] ?? 0) + 1);

  for (const [number, episode] of episodes.entries()) {
    let { dkru, refill } = episode;
    const values = episode.operands.map(({ value }) => value);
    const inDomain = () => donky && !episode.supervisor && !(dkru & MONITOR_BIT);
    let calls = 0n;

    /**
     * Runs a page's code, or returns the cause of its trap.
     * @param {Page} page
     */
    const call = ({ key, valid, user, executable }) => {
      if (!valid || !executable || user === episode.supervisor) return 12n;
      if (inDomain() && keyRule(dkru, key, false) === 'in no slot') {
        const checked = episode.ustatus & CHECK_FETCHES;
        count(checked ? 'fetch refused' : 'fetch unchecked');
        if (checked) return 1n;
      } else count('fetch allowed');
      calls++;
    };

    /**
     * Carries out an operation, or returns the cause of its trap.
     * @param {Operation} operation
     * @param {number} i
     */
    const execute = (operation, i) => {
      const { page: index = 0, offset = 0, value = 0n } = episode.operands[i] ?? {};
      if (operation.kind === 'delay') return;
      if (operation.kind === 'ecall') return episode.supervisor ? 9n : 8n;
      if (operation.kind === 'swap-dkru') {
        if (!donky) return 2n;
        count(inDomain() ? 'DKRU refused' : 'DKRU written');
        if (inDomain()) return 14n;
        [values[i], dkru] = [dkru, value];
        return;
      }
      const page = /** @type {Page} */ (pages[index]);
      if (operation.kind === 'call') return call(page);
      const write = operation.kind !== 'load';
      if (offset % operation.size !== 0) return write ? 6n : 4n;
      if (!page.valid || !(page.user || episode.supervisor) || (write && !page.writable)) {
        count('page fault');
        return write ? 15n : 13n;
      }
      if (donky) {
        const rule = episode.supervisor ? 'supervisor' : keyRule(dkru, page.key, write);
        count(rule);
        if (rule === 'write-disabled' || rule === 'in no slot') return 14n;
      }
      values[i] = access(operation, memory[index] ?? [], offset, value);
    };

    for (const [i, operation] of episode.operations.entries()) {
      for (let cause; (cause = execute(operation, i)) !== undefined;) {
        const delegated = (episode.medeleg >> cause) & 1n;
        const handler = !delegated ? 3n : inDomain() && (episode.sedeleg >> cause) & 1n ? 0n : 1n;
        const what = `episode ${number}, operation ${i} (${operation.name})`;
        log.push({ word: (BigInt(4 * i) << 16n) | (handler << 8n) | cause, what: `${what}: trap` });
        const { page = 0, offset = 0 } = episode.operands[i] ?? {};
        // For the others, the core gives the instruction.
        const instruction = operation.kind === 'ecall' ? 0x73 : swapEncoding(i);
        const tval = operation.size > 0 ? PAGES_BASE + 4096 * page + offset : instruction;
        log.push({ word: BigInt(tval), what: `${what}: tval` });
        if (handler !== 0n || refill === 0n) break;
        count('refill');
        [dkru, refill] = [refill & ~MONITOR_BIT, 0n];
      }
    }
    log.push(...values.map((word, i) => ({ word, what: `episode ${number}, register ${i}` })));
    log.push({ word: calls, what: `episode ${number}, calls` });
    log.push({ word: donky ? dkru : 0n, what: `episode ${number}, DKRU` });
  }
  for (const [page, words] of memory.entries())
    log.push(...words.map((word, i) => ({ word, what: `page ${page}, word ${i}` })));
  return { log, rules };
}

/**
 * `csrrw r, dkru, r`, where r is the value register of operation `i`, counting from s2.
 * @param {number} i
 */
function swapEncoding(i) {
  return (0x046 << 20) | ((18 + i) << 15) | (1 << 12) | ((18 + i) << 7) | 0x73;
}
