// `npm run wpt [-- OPTION... FILTER...]`: fails if a tenant passes fewer web-platform-tests than Node
// in some area. See docs/web-platform-tests.md.
import { parseArgs } from 'node:util';
import { build } from '../build/lib/project.mjs';
import { main } from '../build/lib/shell.mjs';
import { compare, keepsUp } from './compare.mjs';
import { nodeRunner, tenantRunner } from './runners.mjs';
import { fetchSuite, listTests } from './suite.mjs';

/**
 * @param {import('./compare.mjs').Count[]} counts
 * @param {string} version Node's
 */
function printTable(counts, version) {
  const columns = /** @type {const} */ (['subtests', 'tenant', 'node', 'excepted']);
  /** @type {(title: string, cells: unknown[], note?: string) => void} */
  const print = (title, cells, note = '') =>
    console.log(title.padEnd(12) + cells.map((cell) => `${cell}`.padStart(15)).join('') + note);
  print('Area', ['Subtests', 'Tenant', `Node ${version}`, 'Excepted']);
  for (const count of counts) {
    const cells = columns.map((column) => count[column]);
    print(count.area, cells, keepsUp(count) ? '' : '  FEWER');
  }
  const totals = columns.map((column) => counts.reduce((sum, count) => sum + count[column], 0));
  print('all', totals);
}

await main(async () => {
  const { values, positionals: filters } = parseArgs({
    options: {
      'no-build': { type: 'boolean' },
      failures: { type: 'boolean' },
      'all-failures': { type: 'boolean' },
      node: { type: 'string', default: process.execPath },
    },
    allowPositionals: true,
  });
  if (!values['no-build']) await build(false);
  const root = await fetchSuite();
  const all = listTests(root);
  const chosen = filters.flatMap((filter) => {
    const ofArea = all.filter(({ area }) => area === filter);
    const found = ofArea.length > 0 ? ofArea : all.filter(({ id }) => id.includes(filter));
    if (found.length === 0) throw new Error(`'${filter}' is not an area, or in any test's path`);
    return found;
  });
  const tests = filters.length > 0 ? [...new Set(chosen)] : all;

  const node = nodeRunner(root, values.node);
  const counts = await compare(tests, await tenantRunner(root), node.run);
  const failures = counts.flatMap(({ behind, both }) => [
    ...(values.failures || values['all-failures'] ? behind : []),
    ...(values['all-failures'] ? both.map((line) => `(Node too) ${line}`) : []),
  ]);
  // The names of some subtests hold control characters.
  for (const line of failures.sort()) console.log(line.replace(/\p{Cc}/gu, escape).slice(0, 500));
  printTable(counts, node.version);
  if (!counts.every(keepsUp)) process.exitCode = 1;
});
