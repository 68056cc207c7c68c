// Takes the measurements, on a Node that isolated-vm runs on. run.mjs passes the settings as JSON.
import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from '../build/lib/project.mjs';
import { main, say } from '../build/lib/shell.mjs';
import { OUT } from '../build/lib/ship.mjs';
import { choose, listOf } from './choose.mjs';
import { buildBareEngine } from './engines.mjs';
import { runRow } from './harness.mjs';
import { oneCoreCommand } from './processes.mjs';
import { chartOf, machineOf, suiteTableOf, tableOf } from './report.mjs';
import { callRows } from './rows/calls.mjs';
import { httpRows } from './rows/http.mjs';
import { moduleRows } from './rows/modules.mjs';
import { nativeRows } from './rows/native.mjs';
import { siteRows } from './rows/sites.mjs';
import { suites } from './rows/suites.mjs';
import { tenantRows } from './rows/tenants.mjs';
import { runSuite } from './suite.mjs';

const LEGEND = `Intervals are at 95 %. Against a baseline, above 1 is better; a cost is the inverse.
Rows give medians, and with fewer than six rounds their range. Suites give trimmed means.`;

const [, script = '', given = '', index] = process.argv;
const { json, building, notes, ...setting } = /** @type {import('./run.mjs').Given} */ (
  JSON.parse(given)
);

const native = nativeRows(setting);
const all = [
  ...tenantRows(setting),
  ...moduleRows(setting),
  ...callRows(setting),
  ...native,
  ...httpRows(setting),
  ...siteRows(setting),
  ...suites(setting),
];
const chosen = choose(all, setting);

const alone = chosen[Number(index)];
if (alone) {
  const result =
    'tests' in alone
      ? await runSuite(
          alone,
          { ...setting, rounds: setting.rounds ?? (setting.quick ? 1 : undefined) },
          say,
        )
      : await runRow(alone, setting, say);
  process.stdout.write(JSON.stringify(result), () => process.exit(0));
} else if (chosen.length === 0) {
  say(`nothing matches --only and --contestants; the rows are:\n${listOf(all)}`);
  if (!setting.sunspider)
    say("SunSpider is fetched only by name, as in --only 'SunSpider/3d-cube'");
  process.exitCode = 1;
} else {
  await main(measureAll);
}

/**
 * Runs a row in a process of its own, so that it finds no arenas or freed memory of an earlier row.
 * @param {import('./choose.mjs').Entry} entry
 * @returns {import('./harness.mjs').Result | import('./suite.mjs').SuiteResult | undefined}
 */
function runApart(entry) {
  const node = [
    process.execPath,
    ...process.execArgv,
    script,
    given,
    String(chosen.indexOf(entry)),
  ];
  const [program = '', ...args] = [...('oneCore' in entry ? oneCoreCommand() : []), ...node];
  const { error, signal, status, stdout } = spawnSync(program, args, {
    stdio: ['ignore', 'pipe', 'inherit'],
    maxBuffer: Infinity,
  });
  if (status === 0) return JSON.parse(String(stdout));
  notes.push(
    `${entry.name} was not measured: its process failed (${error?.message ?? signal ?? status}).`,
  );
  return undefined;
}

/** With --only, run.mjs has built just the product, and some rows have programs of their own. */
async function buildPrograms() {
  await buildBareEngine(chosen.flatMap((entry) => Object.keys(entry.contestants)));
  const hasNative = chosen.some(({ name }) => native.some((row) => row.name === name));
  if (building && setting.only && hasNative) await build(true);
}

async function measureAll() {
  await buildPrograms();
  const folder = join(OUT, 'bench');
  mkdirSync(folder, { recursive: true });
  const rows = [];
  const report = { machine: machineOf(), quick: setting.quick, notes };
  for (const entry of chosen) {
    const result = runApart(entry);
    if (!result || Object.keys(result.failures).length > 0) process.exitCode = 1;
    if (result) rows.push(result);
    if (result && !json) console.log('times' in result ? suiteTableOf(result) : tableOf(result));
    // After each row, so that a run which is interrupted keeps what it has.
    writeFileSync(join(folder, 'results.json'), JSON.stringify({ ...report, rows }, null, 2));
    writeFileSync(join(folder, 'suites.svg'), chartOf(rows.filter((row) => 'times' in row)));
  }
  const text = [LEGEND, ...notes, report.machine].join('\n');
  console.log(json ? JSON.stringify({ ...report, rows }, null, 2) : text);
  say(`the results and the chart are in ${folder}`);
}
