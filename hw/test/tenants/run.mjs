// Runs the addon's tests on the model, under Debian's Node.
import { availableParallelism } from 'node:os';
import { ownFiles } from '../../../build/lib/files.mjs';
import { inParallel } from '../../../build/lib/parallel.mjs';
import { nodeTest } from '../../../build/test/plan.mjs';
import { Report } from '../../../build/test/report.mjs';
import { runOnModel } from '../../build/model.mjs';
import { buildProductForRiscv } from '../../build/system.mjs';
import { isEmulated, planOf } from './plan.mjs';

const PROGRAMS = ['exploit-sim:donky-armed-engine', 'node-addon/test/native:native'];
const LIMIT_SECONDS = 30 * 60;
// What Node's reporter prints for a test that did not run.
const SKIPPED = /^\s*﹣ (.*?) \([\d.]+ms\) # (.*)/;

/**
 * Boots the model for one file of tests.
 * @param {string} file
 * @param {import('../../build/model.mjs').ModelOptions} [machine]
 */
async function runFile(file, machine) {
  const report = new Report();
  const { status } = await runOnModel(
    `export NO_COLOR=1 DONKY_TEST_BACKENDS=riscv DONKY_TEST_EMULATED=${Number(isEmulated(file))}; ${nodeTest(file)}`,
    { ...machine, limitSeconds: LIMIT_SECONDS, onLine: (line) => void report.read(line) },
  );
  return { report, ok: status === 0 && report.passed > 0 && report.failed === 0 };
}

/** @param {import('../../build/report.mjs').Stage} stage */
export async function tenants({ short, check, figure }) {
  await buildProductForRiscv(PROGRAMS);
  const files = ownFiles('hw/test/tenants/*-test.mjs', 'node-addon/test/*.test.mjs');
  const { chosen, leftOut } = planOf(files, short);
  let passed = 0;
  const test = async (/** @type {string} */ file) => {
    const { report, ok } = await runFile(file);
    passed += report.passed;
    const detail = [...report.unexplained(), ...report.failures].join('\n');
    check(`${file}: ${report.passed} passed`, ok, detail);
    for (const line of report.lines) {
      const [, name, reason] = SKIPPED.exec(line) ?? [];
      if (reason) figure(`skipped in ${file}: ${name}`, reason);
    }
  };
  await inParallel(chosen, test, availableParallelism());
  figure('tests passed', passed);
  for (const [reason, names] of leftOut) figure(`left out, as ${reason}`, names.join(' '));
}
