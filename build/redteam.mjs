// `npm run redteam`: the containment matrix, or a part of it, or a user's own attacks.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { buildMutants } from '../exploit-sim/mutants.mjs';
import { build, hasKeys } from './lib/project.mjs';
import { main, say } from './lib/shell.mjs';
import { kernelImage, makeInitramfs, runEmulated } from './test/qemu.mjs';

/**
 * @typedef {import('../exploit-sim/matrix.mjs').Column} Column
 * @typedef {import('../exploit-sim/selection.mjs').Selection} Selection
 */

/** @param {Selection} selection */
async function measureEmulated({ file, attack }) {
  const there = { attack, ...(file !== undefined && { file: '/scripts/attack.mjs' }) };
  const initramfs = makeInitramfs(process.execPath, {
    script: 'node /scripts/measure.mjs',
    'measure.mjs': `import { measure } from '/donky/exploit-sim/matrix.mjs';
      console.log(JSON.stringify(await measure('keys', ${JSON.stringify(there)})));`,
    ...(file !== undefined && { 'attack.mjs': readFileSync(file, 'utf8') }),
  });
  const kernel = await kernelImage('kernel');
  const { report, status } = await runEmulated(kernel, initramfs, 'script', 55 * 60_000);
  const { lines, failures } = report;
  if (status !== 0) {
    const output = [...lines, ...failures].join('\n');
    throw new Error(`the attacks on keys did not finish under QEMU:\n${output}`);
  }
  return /** @type {Column} */ (JSON.parse(lines.findLast((line) => line.startsWith('{')) ?? ''));
}

/**
 * @param {Record<string, string | undefined>[]} rows
 * @param {Record<string, Column>} columns
 * @param {string[]} emulated
 */
function print(rows, columns, emulated) {
  for (const row of [{ strength: 'An attacker who', target: 'aims at' }, ...rows]) {
    const cells = Object.keys(columns).map((name) => (row[name] ?? name).padEnd(15));
    console.log(
      `${row.strength?.padEnd(29)} ${row.target?.padEnd(56)} ${cells.join('')}`.trimEnd(),
    );
  }
  for (const [name, { controls, sweep }] of Object.entries(columns)) {
    const good = controls.filter(({ outcome }) => outcome === 'succeeded').length;
    const reached = name === 'pages' ? 'the host' : sweep?.reached.join(' and ') || 'none';
    console.log(
      `${name}${emulated.includes(name) ? ' (emulated)' : ''}: ${good} of ${controls.length} controls succeeded.` +
        (sweep ? ` The sweep of ${sweep.tried} mappings reached ${reached}.` : ''),
    );
  }
}

await main(async () => {
  const { values } = parseArgs({
    options: {
      attack: { type: 'string' },
      backend: { type: 'string' },
      file: { type: 'string' },
      json: { type: 'boolean' },
    },
  });
  const file = values.file && resolve(process.env.INIT_CWD ?? '.', values.file);
  const selection = { attack: values.attack, file };
  await build(true);
  buildMutants();
  // These need dist/.
  const { BACKENDS, measure, problemsOf } = await import('../exploit-sim/matrix.mjs');
  const { select } = await import('../exploit-sim/selection.mjs');
  const attacks = await select(selection);
  const backends = BACKENDS.filter((name) => name === (values.backend ?? name));
  if (backends.length === 0) throw new Error(`--backend takes one of ${BACKENDS.join(', ')}`);

  const emulated = backends.includes('keys') && !hasKeys() ? ['keys'] : [];
  /** @type {Record<string, Column>} */
  const columns = {};
  const problems = [];
  for (const backend of backends) {
    const underQemu = emulated.includes(backend);
    say(`attacking ${backend}${underQemu ? ', under QEMU' : ''}`);
    const column = await (underQemu ? measureEmulated(selection) : measure(backend, selection));
    columns[backend] = column;
    problems.push(...(await problemsOf(backend, column, selection)));
  }
  const rows = attacks.map(({ strength, target }, i) => ({
    strength,
    target,
    ...Object.fromEntries(backends.map((name) => [name, columns[name]?.cells[i]])),
  }));
  if (values.json) console.log(JSON.stringify({ rows, emulated, columns, problems }, null, 2));
  else print(rows, columns, emulated);
  if (problems.length > 0) throw new Error(problems.join('\n'));
});
