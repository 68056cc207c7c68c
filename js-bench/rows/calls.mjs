// The cost of a call.
import assert from 'node:assert/strict';
import { REMOTE, asynchronousSandboxes, isolates, rowOf, sandboxes, tenants } from '../callees.mjs';
import { onOneCore, timeEach, timeOverlapping } from '../harness.mjs';

/**
 * @typedef {import('../harness.mjs').Row} Row
 * @typedef {import('../callees.mjs').Callee} Callee
 * @typedef {import('../callees.mjs').Callees} Callees
 */

const IN_FLIGHT = 32;
/** Each takes two of the processor's keys, so this many are all resident. */
const KEY_GROUPS = 4;
/** An arena takes 120 GiB of the process's addresses. */
const MOST_ARENAS = 900;

/** About 1 KB as JSON. */
const RECORD = {
  id: 7,
  items: Array.from({ length: 16 }, (_, i) => ({
    sku: `item-${i}-of-the-order`,
    price: i + 0.25,
    inStock: i % 2 === 0,
  })),
};

/** @param {import('../harness.mjs').Setting} setting */
export function callRows(setting) {
  const ms = setting.quick ? 40 : 250;
  const all = sandboxes(setting);
  const asynchronous = asynchronousSandboxes(setting);

  /**
   * @param {string} name
   * @param {Callees} callees
   * @param {(callee: Callee) => unknown} step
   * @param {unknown} expected
   */
  const calling = (name, callees, step, expected, callsPerStep = 1) =>
    rowOf(name, callees, async (create) => {
      const callee = create();
      assert.deepEqual(await step(callee), expected);
      const sample = async () => {
        const { value, operations = 0 } = await timeEach(ms, () => step(callee));
        return { value: value / callsPerStep, operations: operations * callsPerStep };
      };
      await sample();
      return { sample, close: callee.close };
    });

  /**
   * @param {string} name
   * @param {Callees} callees
   * @param {number} count tenants
   * @param {(pick: () => Callee) => Promise<import('../harness.mjs').Sample>} measure
   */
  const crowded = (name, callees, count, measure) => {
    const fitting = Object.entries(callees).filter(
      ([each]) => count <= MOST_ARENAS || each !== 'keys',
    );
    return rowOf(name, Object.fromEntries(fitting), async (create) => {
      const crowd = Array.from({ length: count }, create);
      for (const callee of crowd) assert.equal(callee.sync('echo', 1), 1);
      const sample = () => measure(() => crowd[Math.floor(Math.random() * count)] ?? assert.fail());
      await sample();
      return { sample, close: () => crowd.forEach((callee) => callee.close()) };
    });
  };

  const atRandom = (/** @type {number} */ count, callees = all, more = '') =>
    crowded(`Call in random order over ${count} tenants${more}`, callees, count, (pick) =>
      timeEach(ms, () => pick().sync('echo', 1)),
    );

  /** @type {(count: number) => Row} */
  const inGroups = (count) => {
    let made = 0;
    const keys = tenants(() => ({ isolation: 'keys', keyGroup: `group-${made++ % KEY_GROUPS}` }));
    const callees = { keys, 'isolated-vm': isolates(setting) };
    return { ...atRandom(count, callees, ` in ${KEY_GROUPS} key groups`), targets: { keys: 3 } };
  };

  const inFlight = (/** @type {number} */ count) =>
    crowded(
      `Asynchronous calls over ${count} tenants, ${IN_FLIGHT} in flight`,
      asynchronous,
      count,
      (pick) =>
        timeOverlapping(ms, IN_FLIGHT, async (n) => assert.equal(await pick().async('echo', n), n)),
    );

  const many = setting.quick ? 10 : 100;
  /** @type {Row[]} */
  const targeted = [
    {
      ...calling('Synchronous call', all, (callee) => callee.sync('echo', 1), 1),
      targets: { spaces: 0.5, keys: 0.3 },
    },
    {
      ...calling(
        'Asynchronous call',
        { ...asynchronous, ...REMOTE },
        (each) => each.async('echo', 1),
        1,
      ),
      targets: { spaces: 0.6 },
    },
    {
      ...calling('Call with a 1 KB object', all, (callee) => callee.sync('echo', RECORD), RECORD),
      targets: { spaces: 0.75 },
    },
    {
      ...calling('Call to a host function', all, (callee) => callee.sync('ask', 200), 200, 200),
      targets: { spaces: 0.75 },
    },
    { ...atRandom(many), targets: setting.quick ? {} : { spaces: 4, keys: 45 } },
    { ...inFlight(many), targets: setting.quick ? {} : { spaces: 0.5 } },
  ];
  const grouped = setting.quick ? [many] : [many, MOST_ARENAS];

  return [
    ...targeted,
    ...(setting.backends.includes('keys') ? grouped.map(inGroups) : []),
    ...(setting.quick ? targeted.slice(0, 1) : targeted).map(onOneCore),
    ...(setting.quick ? [] : [10, 1000].map((count) => atRandom(count))),
  ];
}
