// Octane, Kraken and SunSpider on the model, in a domain and without, by counts of instructions.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { say } from '../../../build/lib/shell.mjs';
import { quote, runOnModel } from '../../build/model.mjs';
import { OUT } from '../../build/programs.mjs';
import { chart } from './chart.mjs';
import { CONTROL, prepareSuites } from './prepare.mjs';
import { mean, summarise } from './summary.mjs';

/** @typedef {import('../../build/report.mjs').Stage} Stage */

// A round of Octane takes about as long as all the rest.
const SUITES = [
  { name: 'Octane', rounds: 1 },
  { name: 'Kraken', rounds: 2 },
  { name: 'SunSpider', rounds: 3 },
];
const TARGET = 1.01;
const FOLDER = join(OUT, 'suites');
// As on the board. A file that comes by 9P cannot be kept in huge pages.
const IN_MEMORY = 'cp -r dist/native /tmp && mount --bind /tmp/native dist/native';
const LIMIT_SECONDS = 3 * 3600;

/**
 * @param {string} suite
 * @param {number} rounds
 * @returns {Promise<import('./count.mjs').Line[]>}
 */
async function count(suite, rounds) {
  const { status, lines } = await runOnModel(
    `${IN_MEMORY} && node --single-threaded hw/test/suites/count.mjs ${quote(FOLDER)} --rounds ${rounds} ${suite}`,
    { limitSeconds: LIMIT_SECONDS, onLine: say },
  );
  if (status !== 0) throw new Error(`${suite} ended with ${status}:\n${lines.join('\n')}`);
  return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
}

/**
 * Checks each test, and returns the counts of those that pass.
 * @param {Stage} stage
 * @param {import('./prepare.mjs').Entry[]} tests
 * @param {import('./count.mjs').Line[]} lines
 */
function countsOf({ check }, tests, lines) {
  return tests.flatMap(({ suite, name, weight }) => {
    const rounds = lines.filter((line) => line.name === name);
    const [domain = [], none = []] = /** @type {const} */ (['domain', 'none']).map((side) =>
      rounds.map(({ [side]: outcome }) => ('error' in outcome ? NaN : outcome.instructions)),
    );
    const ok = rounds.length > 0 && [...domain, ...none].every((instructions) => instructions > 0);
    check(`${suite}: ${name} passes in a domain and without`, ok, JSON.stringify(rounds));
    return ok ? [{ name, weight, domain, none }] : [];
  });
}

/** @param {Stage} stage */
export async function suites(stage) {
  const { short, check, figure } = stage;
  const chosen = short ? SUITES.slice(-1).map((suite) => ({ ...suite, rounds: 1 })) : SUITES;
  const index = await prepareSuites(FOLDER, { only: [CONTROL, ...chosen.map(({ name }) => name)] });

  const [control] = await count(CONTROL, 1);
  const noticed = [control?.domain, control?.none].every(
    (outcome) => outcome && 'error' in outcome && outcome.error.includes('bad result'),
  );
  check('a test with a wrong result fails, on both sides', noticed, JSON.stringify(control));

  // Each has a model of its own, whose counts do not depend on the others.
  const results = await Promise.all(chosen.map(({ name, rounds }) => count(name, rounds)));
  const bars = [];
  for (const [i, { name }] of chosen.entries()) {
    const tests = index.filter(({ suite }) => suite === name);
    const counts = countsOf(stage, tests, results[i] ?? []);
    if (counts.length < tests.length) continue;
    for (const test of counts) {
      const [domain, none] = [mean(test.domain), mean(test.none)].map(Math.round);
      figure(`${name}/${test.name}`, { domain, none });
    }
    const summary = summarise(name, counts);
    figure(name, summary);
    check(`${name} takes under 1 % more instructions in a domain`, summary.ratio < TARGET);
    bars.push({ name, ...summary });
  }
  if (bars.length === 0) return;
  writeFileSync(join(OUT, 'suites.svg'), chart(bars));
  figure('chart', join(OUT, 'suites.svg'));
}
