// `npm run bench -- --script FILE`, on a Node that isolated-vm runs on. run.mjs passes the settings as JSON.
import { constants } from 'node:os';
import { main, say } from '../../build/lib/shell.mjs';
import { chooseContestants } from '../choose.mjs';
import { buildBareEngine, scriptEngines } from '../engines.mjs';
import { machineOf } from '../report.mjs';
import { race } from './race.mjs';
import { textOf } from './report.mjs';
import { readScript } from './source.mjs';

const LEGEND =
  'Medians, with 95 % intervals, or with the range of fewer than six rounds. A speed above 1 is faster.';

// So that the contestants are ended too.
for (const signal of /** @type {const} */ (['SIGHUP', 'SIGINT', 'SIGTERM'])) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

await main(async () => {
  const given = /** @type {import('../run.mjs').Given} */ (JSON.parse(process.argv[2] ?? ''));
  const { json, notes, quick, rounds = quick ? 2 : 10 } = given;
  const script = readScript(given.script ?? '');
  if (script.bundled)
    notes.push(
      `esbuild made one script of ${script.name} and its imports, and a line's number is that script's.`,
    );
  const all = scriptEngines(given);
  const names = Object.keys(chooseContestants(all, given.contestants));
  if (names.length === 0) {
    throw new Error(`nothing matches --contestants; they are ${Object.keys(all).join(', ')}`);
  }
  await buildBareEngine(names);
  const result = await race(script, names, { ...given, rounds }, say);
  const machine = machineOf();
  const measured = result.results.length > 0;
  const text = [textOf(result), '', ...notes, ...(measured ? [LEGEND, machine] : [])].join('\n');
  console.log(json ? JSON.stringify({ machine, notes, ...result }, null, 2) : text);
  if (!measured) throw new Error(`no contestant could run ${script.name}`);
});
