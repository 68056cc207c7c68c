// Which rows, tests and contestants the command line asks for.

/** @typedef {import('./harness.mjs').Row | import('./suite.mjs').Suite} Entry */

/** In the quick mode, of each suite. */
const QUICK_TESTS = 2;

/**
 * @template T
 * @param {Record<string, T>} contestants
 * @param {string} pattern
 */
export function chooseContestants(contestants, pattern) {
  const wanted = new RegExp(pattern, 'i');
  return Object.fromEntries(Object.entries(contestants).filter(([name]) => wanted.test(name)));
}

/**
 * A row or a suite is chosen by its name, and a single test as `Suite/test`.
 * @param {Entry[]} entries
 * @param {{ only: string, contestants: string, quick: boolean }} patterns
 * @returns {Entry[]}
 */
export function choose(entries, { only, contestants, quick }) {
  const wanted = new RegExp(only, 'i');
  const chosen = entries.flatMap(
    /** @returns {Entry[]} */ (entry) => {
      const whole = wanted.test(entry.name);
      if (!('tests' in entry)) return whole ? [entry] : [];
      const tests = entry.tests
        .filter(({ name }) => whole || wanted.test(`${entry.name}/${name}`))
        .slice(0, quick ? QUICK_TESTS : Infinity);
      if (tests.length === 0) return [];
      if (tests.length === entry.tests.length) return [entry];
      const which =
        tests.length > 1 ? `${tests.length} of ${entry.tests.length} tests` : tests[0]?.name;
      const seconds = (entry.seconds * tests.length) / entry.tests.length;
      // The targets are for the whole suite.
      return [{ ...entry, name: `${entry.name} (${which})`, tests, seconds, targets: {} }];
    },
  );
  return chosen
    .map((entry) => {
      const all = /** @type {Record<string, unknown>} */ (entry.contestants);
      return /** @type {Entry} */ ({ ...entry, contestants: chooseContestants(all, contestants) });
    })
    .filter((entry) => Object.keys(entry.contestants).length > 0);
}

/**
 * For the message when nothing matches.
 * @param {Entry[]} entries
 */
export function listOf(entries) {
  const lines = entries.map((entry) => {
    const tests = 'tests' in entry ? entry.tests.map((test) => test.name) : [];
    return tests.length > 1 ? `${entry.name}/ with ${tests.join(', ')}` : entry.name;
  });
  return lines.join('\n');
}
