// Linux boots on the RTL from reset, and runs the monitor's tests.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { say } from '../../../build/lib/shell.mjs';
import { strip } from '../../../build/lib/ship.mjs';
import { onModel, onRtl } from '../../build/console.mjs';
import { buildPayload } from '../../build/payload.mjs';
import { BARE, CXX, OUT, clang } from '../../build/programs.mjs';
import { HW } from '../../build/stacks.mjs';
import { RISCV_OUT, buildForRiscv } from '../../build/system.mjs';
import { checkTests } from '../system/run.mjs';

const PROGRAM = 'donky-system-test';
const FILES = [PROGRAM, 'donky-test-image'];
const TESTS = 'Cycles.*:Riscv.*:Misaligned.*';
const END = /^init status /;
const MAX_CYCLES = 400e6;
// Linux's start takes time for each page.
const MEMORY_MIB = 64;

/** @param {string} tests a filter of GoogleTest's */
export async function bootPayload(tests = TESTS) {
  await buildForRiscv([PROGRAM]);
  const root = join(OUT, 'boot');
  rmSync(root, { recursive: true, force: true });
  mkdirSync(join(root, 'proc'), { recursive: true });
  for (const name of FILES) strip(join(RISCV_OUT, name), join(root, name));
  clang(...BARE, ...CXX, '-static', '-o', join(root, 'init'), join(HW, 'test/rtl/init.cc'));
  const command = [`/${PROGRAM}`, `--gtest_filter=${tests}`, '--gtest_color=no'];
  const args = ['--', ...command];
  return buildPayload('boot', { root, memoryMiB: MEMORY_MIB, args });
}

/** @param {import('../../build/report.mjs').Stage} stage */
export async function rtlBoot(stage) {
  const { check, figure } = stage;
  const payload = await bootPayload();
  // This takes seconds, and the RTL many minutes.
  const rehearsal = await onModel(payload, (machine) => machine.until(END));
  const sound = rehearsal.at(-1) === 'init status 0';
  check('the same payload passes on the model', sound, rehearsal.join('\n'));
  if (!sound) return;

  const lines = await onRtl(payload, { cycles: MAX_CYCLES }, (machine) => machine.until(END, say));
  checkTests(stage, { status: Number(lines.at(-1)?.replace(END, '')), lines });
  const text = lines.join('\n');
  for (const [, name = '', value] of text.matchAll(/^(?:figure|init) (?!status)(\w+) (\d+)$/gm))
    figure(name, Number(value));
}
