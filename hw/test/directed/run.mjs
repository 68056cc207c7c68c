// The directed tests, on the Donky core and on the baseline.
import { join } from 'node:path';
import { patchedTree } from '../../build/cva6.mjs';
import { HW, filesIn } from '../../build/stacks.mjs';
import { CORES, simulate } from '../../build/models.mjs';
import { BARE, OUT, buildImage, buildSoftFloat, softFloatFolder } from '../../build/programs.mjs';
import { onModel, onRtl } from '../cores.mjs';

const CYCLES = 5_000_000;

export async function directedImage() {
  const tree = await patchedTree();
  const folder = join(HW, 'test/directed');
  return buildImage('directed', [
    ...[join(folder, 'start.S'), ...filesIn(folder, '.cc'), join(HW, 'test/divider/cases.cc')],
    `-isystem${softFloatFolder(tree)}`,
    buildSoftFloat(tree, join(OUT, 'softfloat.o'), BARE),
  ]);
}

/**
 * Reads what harness.cc prints.
 * @param {import('../cores.mjs').Result} result
 */
function parse({ status, lines, error }) {
  const tests = [];
  /** @type {Record<string, number>} */
  const figures = {};
  let notes = [];
  for (const line of lines) {
    const [, verb, word = '', rest = ''] = /^(pass|fail|figure) (\S+) (.*)$/.exec(line) ?? [];
    if (!verb) notes.push(line);
    else if (verb === 'figure') figures[word] = Number(rest);
    else {
      tests.push({ name: rest, cores: word, passed: verb === 'pass', notes: notes.join('\n') });
      notes = [];
    }
  }
  return { tests, figures, finished: status === 0, ending: [...notes, error].join('\n') };
}

/**
 * @param {string} simulator
 * @param {string} image
 * @param {Record<string, string>} env
 */
export async function runTests(simulator, image, env) {
  return parse(await simulate(simulator, image, { cycles: CYCLES, env }));
}

/**
 * Each test must pass on the cores that it names, and fail on the other.
 * @param {import('../../build/report.mjs').Stage} stage
 * @param {import('../cores.mjs').Runner} run
 */
export async function directed({ check, figure }, run = onRtl) {
  const image = await directedImage();
  const counts = (/** @type {string} */ name) => run !== onModel || !name.startsWith('cycles:');
  for (const core of CORES) {
    const { tests, figures, finished, ending } = parse(await run(core, image, { cycles: CYCLES }));
    for (const { name, cores, passed, notes } of tests.filter(({ name }) => counts(name))) {
      const expected = cores === core || cores === 'both';
      check(`${core}${expected ? '' : ' must fail'}: ${name}`, passed === expected, notes);
    }
    check(`${core}: the program runs to its end`, finished && tests.length > 0, ending);
    const leftOut = tests.map(({ name }) => name).filter((name) => !counts(name));
    if (run === onModel) figure(`${core}OnlyOnTheRtl`, leftOut);
    else figure(`${core}Cycles`, figures);
  }
}
