// Takes the measurements, on a Node that isolated-vm runs on. run.mjs passes the settings as JSON.
import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, release } from 'node:os';
import { join } from 'node:path';
import { say } from '../build/lib/shell.mjs';
import { OUT } from '../build/lib/ship.mjs';
import { runRow } from './harness.mjs';
import { chartOf, tableOf } from './report.mjs';
import { callRows } from './rows/calls.mjs';
import { httpRows } from './rows/http.mjs';
import { nativeRows } from './rows/native.mjs';
import { suiteRows } from './rows/suites.mjs';

const { only, rounds, json, notes, ...setting } =
  /** @type {import('./harness.mjs').Setting & { only: string, rounds: number, json: boolean, notes: string[] }} */ (
    JSON.parse(process.argv[2] ?? '')
  );

const all = [callRows, nativeRows, httpRows, suiteRows].flatMap((rowsOf) => rowsOf(setting));
const chosen = all.filter(({ name }) => new RegExp(only, 'i').test(name));
if (chosen.length === 0) {
  say(`no row's name matches '${only}'; the rows are:\n${all.map((row) => row.name).join('\n')}`);
  process.exit(1);
}

const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, Linux ${release()}, Node ${process.version}`;
const rows = [];
for (const [i, row] of chosen.entries()) {
  const result = await runRow(row, rounds, (text) => say(`[${i + 1}/${chosen.length}] ${text}`));
  rows.push(result);
  if (!json) console.log(tableOf(result));
}

const folder = join(OUT, 'bench');
const results = JSON.stringify({ machine, quick: setting.quick, notes, rows }, null, 2);
mkdirSync(folder, { recursive: true });
writeFileSync(join(folder, 'results.json'), results);
writeFileSync(join(folder, 'suites.svg'), chartOf(rows));
const legend =
  'Medians, with 95 % intervals, or with the range of fewer than six rounds. Above 1 is better.';
console.log(json ? results : [legend, ...notes, machine].join('\n'));
say(`the results and the chart are in ${folder}`);
