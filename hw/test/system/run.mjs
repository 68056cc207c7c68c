// The monitor on the model: the tests of this backend, and those that every backend shares.
import { join } from 'node:path';
import { quote, runOnModel } from '../../build/model.mjs';
import { RISCV_OUT, buildForRiscv } from '../../build/system.mjs';

/** @typedef {import('../../build/report.mjs').Stage} Stage */

/** The suites in which a domain or its host has several threads. */
const CONCURRENT = [
  ...['Checkpoints', 'CodeKey', 'Dcalls', 'Domains', 'Freezing', 'IdleLimit', 'ManyDomains'],
  ...['Racer', 'Regions', 'Signals', 'SpareArenas', 'Stopping', 'Threads'],
];

/**
 * Checks each test in the output of a GoogleTest program, and that the program succeeded.
 * @param {Stage} stage
 * @param {{ status: number | null, lines: string[] }} result
 * @param {string} suffix for the name of each check
 */
export function checkTests({ check }, { status, lines }, suffix = '') {
  const tests = lines.join('\n').split('[ RUN      ] ').slice(1);
  for (const text of tests)
    check(text.split(/[/\n]/, 1).join() + suffix, text.includes('[       OK ]'), text);
  const ending = lines.slice(-5).join('\n');
  check(`the program runs to its end${suffix}`, status === 0 && tests.length > 0, ending);
}

/**
 * @param {Stage} stage
 * @param {string} program
 * @param {string} filter
 * @param {number} harts
 */
async function runTests(stage, program, filter, harts = 1) {
  await buildForRiscv([program]);
  const command = `${quote(join(RISCV_OUT, program))} --gtest_filter=${quote(filter)}`;
  const result = await runOnModel(`DONKY_TEST_BACKENDS=riscv DONKY_TEST_EMULATED=1 ${command}`, {
    harts,
  });
  checkTests(stage, result, harts > 1 ? `, on ${harts} harts` : '');
}

/** @param {Stage} stage */
export async function monitor(stage) {
  await runTests(stage, 'donky-system-test', '-Crowd.*');
}

/** @param {Stage} stage */
export async function crowd(stage) {
  await runTests(stage, 'donky-system-test', 'Crowd.*');
  await runTests(stage, 'donky-system-test', 'Crowd.*Threads*', 2);
}

/** @param {Stage} stage */
export async function conformance(stage) {
  for (const program of ['donky-conformance-test', 'donky-filter-test']) {
    await runTests(stage, program, '*');
    await runTests(stage, program, CONCURRENT.map((suite) => `${suite}.*`).join(':'), 2);
  }
}
