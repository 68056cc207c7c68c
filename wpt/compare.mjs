// Counts the subtests that a tenant and Node pass.
import { inParallel } from '../build/lib/parallel.mjs';
import { EXCEPTIONS } from './exceptions.mjs';

/**
 * @typedef {object} Count
 * @property {string} area
 * @property {number} subtests how many finished on either side
 * @property {number} tenant how many the tenant passed
 * @property {number} node how many Node passed
 * @property {number} excepted how many Node alone passed, and exceptions.mjs lists
 * @property {string[]} behind what else went right in Node alone
 * @property {string[]} both the subtests that failed on both sides
 */

/**
 * Each subtest's failure, or null. A name that is used again gets a number.
 * @param {import('./runners.mjs').Outcome} outcome
 */
function byName({ subtests }) {
  /** @type {Map<string, string | null>} */
  const failures = new Map();
  /** @type {Map<string, number>} */
  const uses = new Map();
  for (const [name, failure] of subtests) {
    const use = (uses.get(name) ?? 0) + 1;
    uses.set(name, use);
    failures.set(use > 1 ? `${name} (${use})` : name, failure);
  }
  return failures;
}

/**
 * Returns the count of each area that has one of the tests.
 * @param {import('./suite.mjs').Test[]} tests
 * @param {import('./runners.mjs').Runner} inTenant
 * @param {import('./runners.mjs').Runner} inNode
 */
export async function compare(tests, inTenant, inNode, exceptions = EXCEPTIONS) {
  /** @type {Map<string, Count>} */
  const counts = new Map();
  await inParallel(tests, async (test) => {
    const { area, id } = test;
    const count = counts.get(area) ?? {
      area,
      subtests: 0,
      tenant: 0,
      node: 0,
      excepted: 0,
      behind: [],
      both: [],
    };
    counts.set(area, count);
    const ours = await inTenant(test);
    const theirs = await inNode(test);
    const [tenant, node] = [byName(ours), byName(theirs)];
    for (const name of new Set([...node.keys(), ...tenant.keys()])) {
      count.subtests++;
      if (node.get(name) === null) count.node++;
      const line = `${id}: ${name}: ${tenant.get(name) ?? 'did not finish'}`;
      if (tenant.get(name) === null) count.tenant++;
      else if (node.get(name) !== null) count.both.push(line);
      else if (exceptions.some((each) => each.file.test(id) && each.subtest.test(name)))
        count.excepted++;
      else count.behind.push(line);
    }
    if (theirs.errors.length === 0 && !test.mayThrow) {
      count.behind.push(...[...new Set(ours.errors)].map((error) => `${id}: uncaught: ${error}`));
    }
  });
  return [...counts.values()];
}

/** @param {Count} count */
export function keepsUp({ tenant, node, excepted }) {
  return tenant + excepted >= node;
}
