// Runs the addon's tests on the model, under Debian's Node.
import { ownFiles } from '../../../build/lib/files.mjs';
import { inParallel } from '../../../build/lib/parallel.mjs';
import { nodeTest } from '../../../build/test/plan.mjs';
import { Report } from '../../../build/test/report.mjs';
import { runOnModel } from '../../build/model.mjs';
import { buildProductForRiscv } from '../../build/system.mjs';
import { planOf } from './plan.mjs';

const PROGRAMS = ['exploit-sim:donky-armed-engine', 'node-addon/test/native:native'];
const LIMIT_SECONDS = 30 * 60;
// What Node's reporter prints for a test that did not run.
const SKIPPED = /^\s*﹣ (.*?) \([\d.]+ms\) # (.*)/;

/**
 * Boots the model for one file of tests.
 * @param {import('./plan.mjs').Run} run
 */
async function runFile({ file, harts, emulated }) {
  const report = new Report();
  const settings = `NO_COLOR=1 DONKY_TEST_BACKENDS=riscv DONKY_TEST_EMULATED=${Number(emulated)}`;
  const { status } = await runOnModel(`${settings} ${nodeTest(file)}`, {
    harts,
    limitSeconds: LIMIT_SECONDS,
    onLine: (line) => void report.read(line),
  });
  return { report, ok: status === 0 && report.passed > 0 && report.failed === 0 };
}

/** @param {import('../../build/report.mjs').Stage['check']} check */
async function checkTheRefusal(check) {
  const { status, lines } = await runOnModel('node dist/cli/main.js doctor', { core: 'baseline' });
  const text = lines.join('\n');
  const refused = status === 1 && /'riscv' is not available: .* lacks the Donky ext/.test(text);
  check('on a core without the extension, `donky doctor` fails and says why', refused, text);
}

/** @param {import('../../build/report.mjs').Stage} stage */
export async function tenants({ short, check, figure }) {
  await buildProductForRiscv(PROGRAMS);
  const files = ownFiles('hw/test/tenants/*.test.mjs', 'node-addon/test/*.test.mjs');
  const { runs, leftOut } = planOf(files, short);
  let passed = 0;
  await inParallel(runs, async (run) => {
    const { report, ok } = await runFile(run);
    passed += report.passed;
    const title = run.harts > 1 ? `${run.file}, on ${run.harts} harts` : run.file;
    const detail = [...report.unexplained(), ...report.failures].join('\n');
    check(`${title}: ${report.passed} passed`, ok, detail);
    for (const line of report.lines) {
      const [, name, reason] = SKIPPED.exec(line) ?? [];
      if (reason) figure(`skipped in ${title}: ${name}`, reason);
    }
  });
  await checkTheRefusal(check);
  figure('tests passed', passed);
  for (const [reason, names] of leftOut) figure(`left out, as ${reason}`, names.join(' '));
}
