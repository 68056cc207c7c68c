// Takes the measurements, on a Node that isolated-vm runs on. run.mjs passes the settings as JSON.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, release } from 'node:os';
import { join } from 'node:path';
import { build } from '../build/lib/project.mjs';
import { say } from '../build/lib/shell.mjs';
import { OUT } from '../build/lib/ship.mjs';
import { runRow } from './harness.mjs';
import { chartOf, tableOf } from './report.mjs';
import { callRows } from './rows/calls.mjs';
import { httpRows } from './rows/http.mjs';
import { nativeRows } from './rows/native.mjs';
import { suiteRows } from './rows/suites.mjs';

const [, script = '', given = '', pinned] = process.argv;
const { only, rounds, json, notes, ...setting } =
  /** @type {import('./harness.mjs').Setting & { only: string, rounds: number, json: boolean, notes: string[] }} */ (
    JSON.parse(given)
  );

const [calls, native, suites] = [callRows(setting), nativeRows(setting), suiteRows(setting)];
const all = [...calls, ...native, ...httpRows(setting), ...suites];

/**
 * Runs a row in a process that has one core from its start, as then has all that it starts.
 * @param {import('./harness.mjs').Row} row
 * @returns {import('./harness.mjs').Result}
 */
function runPinned({ name }) {
  const status = readFileSync('/proc/self/status', 'utf8');
  const core = /^Cpus_allowed_list:\s*(\d+)/m.exec(status)?.[1] ?? '0';
  const command = ['-c', core, process.execPath, ...process.execArgv, script, given, name];
  return JSON.parse(
    execFileSync('taskset', command, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }),
  );
}

const alone = all.find(({ name }) => name === pinned);
if (alone) {
  writeFileSync(1, JSON.stringify(await runRow(alone, rounds, say)));
  process.exit(0);
}

const chosen = all.filter(({ name }) => new RegExp(only, 'i').test(name));
if (chosen.length === 0) {
  say(`no row's name matches '${only}'; the rows are:\n${all.map((row) => row.name).join('\n')}`);
  process.exit(1);
}

// With --only, run.mjs has built just the product, and these rows have programs of their own.
if (only && chosen.some((row) => native.includes(row) || suites.includes(row))) await build(true);

const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, Linux ${release()}, Node ${process.version}`;
const rows = [];
for (const [i, row] of chosen.entries()) {
  const result = row.oneCore
    ? runPinned(row)
    : await runRow(row, rounds, (text) => say(`[${i + 1}/${chosen.length}] ${text}`));
  rows.push(result);
  if (!json) console.log(tableOf(result));
}

const folder = join(OUT, 'bench');
const results = JSON.stringify({ machine, quick: setting.quick, notes, rows }, null, 2);
mkdirSync(folder, { recursive: true });
writeFileSync(join(folder, 'results.json'), results);
writeFileSync(join(folder, 'suites.svg'), chartOf(rows));
const legend =
  'Medians, with 95 % intervals, or with the range of fewer than six rounds. Against a baseline, above 1 is better; a cost is the inverse.';
console.log(json ? results : [legend, ...notes, machine].join('\n'));
say(`the results and the chart are in ${folder}`);
