// Makes a seeded program of random accesses, and writes it as assembly for runtime.S.
import { createHash } from 'node:crypto';
import { CHECK_FETCHES, MONITOR_BIT, PAGES_BASE } from './reference.mjs';

/** @import { Episode, Operation, Page } from './reference.mjs' */

// More than the TLB has entries, and more than the cache has ways.
const PAGES = 24;
const WORDS = 8;
const OPERATIONS = 8;
// Episodes share their code, so that most find it in the cache and run without gaps.
const REPEATS = 10;

/**
 * @param {Operation['kind']} kind
 * @param {Record<string, number>} sizes
 * @returns {Operation[]}
 */
function operations(kind, sizes) {
  return Object.entries(sizes).map(([name, size]) => ({ kind, name, size }));
}

const LOADS = operations('load', { lb: 1, lbu: 1, lh: 2, lhu: 2, lw: 4, lwu: 4, ld: 8 });
const STORES = operations('store', { sb: 1, sh: 2, sw: 4, sd: 8 });
const ATOMICS = operations('atomic', { 'amoswap.w': 4, 'amoadd.d': 8, 'amoxor.w': 4 });
const OTHERS = [
  ...operations('swap-dkru', { csrrw: 0 }),
  ...operations('ecall', { ecall: 0 }),
  ...operations('delay', { 'fdiv.d': 0 }),
];
const CALLS = operations('call', { jalr: 4 });
const MIX = [LOADS, LOADS, LOADS, LOADS, STORES, STORES, STORES, ATOMICS, CALLS, OTHERS, OTHERS];

// In each page, it follows the words.
const CODE = 'addi tp, tp, 1; ret';

/**
 * @param {number} seed
 * @param {number} bursts how many different sequences of operations
 * @returns {{ pages: Page[], episodes: Episode[] }}
 */
export function generate(seed, bursts) {
  let draws = 0;
  const bits = () => createHash('sha256').update(`${seed} ${draws++}`).digest().readBigUInt64LE();
  /** @param {number} limit */
  const below = (limit) => Number(bits() % BigInt(limit));
  /** @type {<T>(choices: T[]) => T} */
  const pick = (choices) => /** @type {never} */ (choices[below(choices.length)]);
  /** @type {<T>(length: number, make: (i: number) => T) => T[]} */
  const list = (length, make) => Array.from({ length }, (_, i) => make(i));

  // Few keys, so that slots match often, and two of them one bit apart.
  const key = 1n + (bits() % 1022n);
  const keys = [0n, 1023n, key, key ^ (1n << (bits() % 10n)), bits() % 1024n];
  const dkru = () =>
    list(4, (slot) => (pick(keys) + (below(3) ? 0n : 1024n)) << BigInt(11 * slot)).reduce(
      (all, slot) => all | slot,
      ((bits() >> 45n) << 44n) | (below(4) ? 0n : MONITOR_BIT),
    );
  const gate = () => (below(8) ? 1n << 8n : 0n) | (below(8) ? 1n << 14n : 0n);

  const pages = list(PAGES, (i) => ({
    key: keys[i % keys.length] ?? 0n,
    valid: i !== 1,
    user: i !== 2,
    writable: i !== 3 && i !== 4,
    executable: i !== 4 && i !== 5,
    words: list(WORDS, bits),
  }));
  const episodes = list(bursts, () => {
    const burst = list(OPERATIONS, () => pick(pick(MIX)));
    // Some bursts stay on a few pages, and hit in the TLB and the cache.
    const reach = list(pick([2, 4, 12, 48]), () => below(PAGES));
    return list(REPEATS, () => ({
      operations: burst,
      operands: burst.map(({ kind, size }) => ({
        page: pick(reach),
        offset: kind === 'call' ? 8 * WORDS : below(8 * WORDS) & (below(32) ? -size : -1),
        value: kind === 'swap-dkru' ? dkru() : bits(),
      })),
      supervisor: below(10) === 0,
      dkru: dkru(),
      medeleg: gate() | (below(2) ? 0xa000n : 0n),
      sedeleg: gate(),
      ustatus: below(3) ? CHECK_FETCHES : 0n,
      refill: below(2) ? dkru() | MONITOR_BIT : 0n,
    }));
  }).flat();
  return { pages, episodes };
}

/**
 * @param {Operation} operation
 * @param {number} i
 */
function instruction({ kind, name }, i) {
  const [value, address] = [`s${2 + i}`, `(a${i})`];
  const operands = {
    load: [value, address],
    store: [value, address],
    atomic: [value, value, address],
    'swap-dkru': [value, 'dkru', value],
    call: ['ra', `0${address}`],
    ecall: [],
    delay: ['ft0', 'ft1', 'ft1'],
  };
  return `${name} ${operands[kind].join(', ')}`;
}

/** @param {{ pages: Page[], episodes: Episode[] }} program */
export function assembly({ pages, episodes }) {
  const bursts = [...new Set(episodes.map(({ operations }) => operations))];
  /** @param {unknown[]} words */
  const quad = (words) => `.quad ${words.join(', ')}`;
  /** @param {Page} page */
  const flags = ({ key, valid, user, writable, executable }) =>
    (key << 54n) | BigInt(0xc2 | +valid | (+writable << 2) | (+executable << 3) | (+user << 4));
  return [
    `#define PAGES ${PAGES}`,
    `#define WORDS ${WORDS}`,
    `#define PAGES_BASE ${PAGES_BASE}`,
    '#include "hw/test/random/runtime.S"',
    '.text',
    ...bursts.flatMap((burst, i) => [`burst${i}:`, ...burst.map(instruction), 'ebreak']),
    '.data; .balign 8; page_flags:',
    quad(pages.map(flags)),
    'episodes:',
    ...episodes.map(({ operations, operands, supervisor, ...rest }) =>
      quad([
        ...[`burst${bursts.indexOf(operations)}`, +supervisor],
        ...[rest.dkru, rest.medeleg, rest.sedeleg, rest.refill, rest.ustatus],
        ...operands.map(({ page, offset }) => PAGES_BASE + 4096 * page + offset),
        ...operands.map(({ value }) => value),
      ]),
    ),
    '.quad 0; .balign 4096; pages:',
    ...pages.map(({ words }) => `${quad(words)}; ${CODE}; .balign 4096`),
    '',
  ].join('\n');
}
