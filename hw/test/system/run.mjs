// The monitor on the RTL: the tests of this backend, and those that every backend shares.
import { availableParallelism } from 'node:os';
import { documented } from '../../../exploit-sim/documented.mjs';
import { buildSystem, runProcess } from '../../build/system.mjs';
import { NEED_LINUX } from './need-linux.mjs';

/** @typedef {import('../../build/report.mjs').Stage} Stage */

const SHORT = 'Cycles.*:Riscv.*';
const SHORT_CYCLES = 60e6;
const RISCV_COLUMN = 5;

/**
 * Checks each test of a GoogleTest program that `filter` chooses, and returns what it printed.
 * @param {Stage} stage
 * @param {string} program
 * @param {string} filter
 * @param {{ shards?: number, cycles?: number }} options `cycles` is the time limit of each shard
 */
async function runTests({ check }, program, filter, { shards = 1, cycles } = {}) {
  const runs = Array.from({ length: shards }, (_, shard) =>
    runProcess(program, {
      args: [`--gtest_filter=${filter}`],
      cycles,
      files: ['donky-test-image', 'donky-strict-image'],
      env: [
        'DONKY_TEST_BACKENDS=riscv',
        `GTEST_TOTAL_SHARDS=${shards}`,
        `GTEST_SHARD_INDEX=${shard}`,
      ],
    }),
  );
  const results = await Promise.all(runs);
  for (const { status, lines, error } of results) {
    const tests = lines.join('\n').split('[ RUN      ] ').slice(1);
    for (const text of tests)
      check(text.split(/[/\n]/, 1).join(), text.includes('[       OK ]'), text);
    const ending = [...lines.slice(-5), error].join('\n');
    check('the program runs to its end', status === 0 && tests.length > 0, ending);
  }
  return results.flatMap(({ lines }) => lines);
}

/** @param {Stage} stage */
export async function monitor(stage) {
  await buildSystem('donky-system-test');
  const lines = await runTests(stage, 'donky-system-test', SHORT, { cycles: SHORT_CYCLES });
  for (const [, name = '', cycles] of lines.join('\n').matchAll(/^figure (\w+) (\d+)$/gm)) {
    stage.figure(name, Number(cycles));
  }
}

/** @param {Stage} stage */
export async function matrix(stage) {
  await buildSystem('donky-system-test');
  const lines = await runTests(stage, 'donky-system-test', 'Matrix.*');
  const measured = lines.filter((line) => line.startsWith('cell|')).sort();
  const claimed = documented()
    .filter((row) => row[RISCV_COLUMN] !== 'n/a')
    .map((row) => ['cell', row[0], row[1], row[RISCV_COLUMN]].join('|'))
    .sort();
  const detail = `measured:\n${measured.join('\n')}\nclaimed:\n${claimed.join('\n')}`;
  stage.check('the cells are as docs/security.md says', measured.join() === claimed.join(), detail);
}

/** @param {Stage} stage */
export async function crowd(stage) {
  await buildSystem('donky-system-test');
  await runTests(stage, 'donky-system-test', 'Crowd.*');
}

/** @param {Stage} stage */
export async function conformance(stage) {
  await buildSystem('donky-conformance-test');
  stage.figure('leftToLinux', NEED_LINUX.length);
  const filter = `-${NEED_LINUX.map((name) => `${name}/*`).join(':')}`;
  const shards = Math.min(availableParallelism(), 8);
  await runTests(stage, 'donky-conformance-test', filter, { shards });
}
