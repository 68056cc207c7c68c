// `npm run redteam`: the containment matrix on every backend. With `--json`, as JSON.
import { parseArgs } from 'node:util';
import { buildMutants } from '../exploit-sim/mutants.mjs';
import { build, hasKeys } from './lib/project.mjs';
import { main, say } from './lib/shell.mjs';
import { kernelImage, makeInitramfs, runEmulated } from './test/qemu.mjs';

/** @typedef {import('../exploit-sim/matrix.mjs').Column} Column */

async function measureEmulated() {
  const script = `node --input-type=module -e "
    import { measure } from './exploit-sim/matrix.mjs';
    console.log(JSON.stringify(measure('keys')))"`;
  const initramfs = makeInitramfs(process.execPath, { script });
  /** @type {string[]} */
  const lines = [];
  const kernel = await kernelImage('kernel');
  if (!(await runEmulated(kernel, initramfs, 'script', (line) => lines.push(line)))) {
    throw new Error(`the attacks on keys did not finish under QEMU:\n${lines.join('\n')}`);
  }
  return /** @type {Column} */ (JSON.parse(lines.findLast((line) => line.startsWith('{')) ?? ''));
}

await main(async () => {
  const { values } = parseArgs({ options: { json: { type: 'boolean' } } });
  await build(true);
  buildMutants();
  // It needs dist/.
  const { BACKENDS, measure, problemsOf, rowsOf } = await import('../exploit-sim/matrix.mjs');
  const emulated = hasKeys() ? [] : ['keys'];
  /** @type {Record<string, Column>} */
  const columns = {};
  const problems = [];
  for (const backend of BACKENDS) {
    const underQemu = emulated.includes(backend);
    say(`attacking ${backend}${underQemu ? ', under QEMU' : ''}`);
    const column = (columns[backend] = underQemu ? await measureEmulated() : measure(backend));
    problems.push(...problemsOf(backend, column));
  }
  const rows = rowsOf(columns);
  if (values.json) {
    console.log(JSON.stringify({ rows, emulated, columns, problems }, null, 2));
  } else {
    for (const row of [{ strength: 'An attacker who', target: 'aims at' }, ...rows]) {
      const cells = BACKENDS.map((name) => String(Reflect.get(row, name) ?? name).padEnd(15));
      console.log(`${row.strength.padEnd(30)}${row.target.padEnd(52)}${cells.join('')}`.trimEnd());
    }
    for (const [name, { controls, sweep }] of Object.entries(columns)) {
      const good = controls.filter((control) => control.succeeded).length;
      const reached = name === 'pages' ? 'the host' : sweep.reached.join(' and ') || 'none';
      console.log(
        `${name}${emulated.includes(name) ? ' (emulated)' : ''}: ${good} of ${controls.length} ` +
          `controls succeeded. The sweep of ${sweep.tried} mappings reached ${reached}.`,
      );
    }
  }
  if (problems.length > 0) throw new Error(problems.join('\n'));
});
