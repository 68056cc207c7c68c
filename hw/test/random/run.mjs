// Seeded random accesses, on both cores, against the reference.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { OUT, buildImage } from '../../build/programs.mjs';
import { onRtl } from '../cores.mjs';
import { assembly, generate } from './generate.mjs';
import { predict } from './reference.mjs';

const BURSTS = 40;
const RULES = [
  ...['monitor', 'supervisor', 'key 0', 'in a slot', 'read-only', 'write-disabled', 'in no slot'],
  ...['page fault', 'DKRU written', 'DKRU refused', 'refill'],
  ...['fetch allowed', 'fetch unchecked', 'fetch refused'],
];

/**
 * Describes the first difference, if there is one.
 * @param {import('../cores.mjs').Result} result
 * @param {ReturnType<typeof predict>} prediction
 */
function difference({ status, lines, error }, { log }) {
  if (status !== 0) return error || `the program ended with ${status}`;
  for (const [i, { word, what }] of log.entries()) {
    if (lines[i] !== word.toString(16)) return `${what} is ${lines[i]}, not ${word.toString(16)}`;
  }
  return lines.length > log.length ? 'the log is too long' : undefined;
}

/**
 * @param {import('../../build/report.mjs').Stage} stage
 * @param {import('../cores.mjs').Runner} run
 */
export async function random({ short, check, figure }, run = onRtl) {
  const counts = Object.fromEntries(RULES.map((rule) => [rule, 0]));
  let operations = 0;
  mkdirSync(OUT, { recursive: true });
  for (let seed = 1; seed <= (short ? 4 : 40); seed++) {
    const program = generate(seed, BURSTS);
    writeFileSync(join(OUT, 'random.S'), assembly(program));
    const image = buildImage('random', [join(OUT, 'random.S')]);
    const options = { cycles: 2_000_000, ...(seed % 2 ? {} : { stallSeed: seed }) };
    const prediction = predict(program, true);
    const wrong = difference(await run('donky', image, options), prediction);
    check(`donky: seed ${seed} matches the reference`, !wrong, wrong);
    for (const rule of RULES) counts[rule] = (counts[rule] ?? 0) + (prediction.rules[rule] ?? 0);
    operations += program.episodes.flatMap((episode) => episode.operations).length;

    if (seed > 1) continue;
    const result = await run('baseline', image, options);
    check(
      `baseline must fail: seed ${seed} matches the reference`,
      !!difference(result, prediction),
    );
    const unlike = difference(result, predict(program, false));
    check(`baseline: seed ${seed} matches the reference without the extension`, !unlike, unlike);
  }
  const rarest = Math.min(...Object.values(counts));
  check('each rule decides 50 cases or more', rarest >= 50, JSON.stringify(counts));
  figure('operations', operations);
}
