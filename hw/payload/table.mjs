// Runs on the board: prints the lines of count.mjs as a table of cycles, and fails if a test did.
//
//   node table.mjs INDEX RESULTS
import { readFileSync } from 'node:fs';
import { summarise } from '../test/suites/summary.mjs';

const [indexText = '', results = ''] = process.argv
  .slice(2)
  .map((file) => readFileSync(file, 'utf8'));
/** @type {import('../test/suites/prepare.mjs').Entry[]} */
const index = JSON.parse(indexText);
/** @type {import('../test/suites/count.mjs').Line[]} */
const lines = (results.match(/.+/g) ?? []).map((line) => JSON.parse(line));
// count.mjs has said why.
if (lines.length === 0) process.exit(1);

/**
 * @param {string} name
 * @param {(string | number)[]} cells
 */
const print = (name, ...cells) =>
  console.log(name.padEnd(34) + cells.map((cell) => String(cell).padStart(14)).join(''));

/** @type {(name: string, summary: ReturnType<typeof summarise>) => void} */
const printRow = (name, { none, domain, ratio }) => print(name, none, domain, ratio.toFixed(4));

/** @param {import('../test/suites/count.mjs').Outcome} outcome */
const cyclesOf = (outcome) => ('cycles' in outcome ? outcome.cycles : NaN);

print('Cycles', 'no domain', 'in a domain', 'ratio');
for (const suite of new Set(lines.map((line) => line.suite))) {
  const all = index.filter((test) => test.suite === suite);
  const passed = [];
  for (const { name, weight } of all) {
    const rounds = lines.filter((line) => line.suite === suite && line.name === name);
    const domain = rounds.map((line) => cyclesOf(line.domain));
    const none = rounds.map((line) => cyclesOf(line.none));
    if ([...domain, ...none].includes(NaN)) {
      print(name, 'FAILED');
      process.exitCode = 1;
    } else if (rounds.length > 0) {
      passed.push({ weight, domain, none });
      printRow(name, summarise(suite, passed.slice(-1)));
    }
  }
  const title = `${suite}, ${passed.length} of ${all.length} tests`;
  if (passed.length > 0) printRow(title, summarise(suite, passed));
}
