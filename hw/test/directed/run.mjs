// The directed tests, on the Donky core and on the baseline.
import { join } from 'node:path';
import { patchedTree } from '../../build/cva6.mjs';
import { HW, filesIn } from '../../build/stacks.mjs';
import { CORES, coreModel, simulate } from '../../build/models.mjs';
import { BARE, OUT, buildImage, buildSoftFloat, softFloatFolder } from '../../build/programs.mjs';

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
 * Runs an image that prints in the format of harness.cc.
 * @param {string} model
 * @param {string} image
 * @param {Record<string, string>} env
 */
export async function runTests(model, image, env = {}) {
  const { status, lines, error } = await simulate(model, image, { cycles: 5_000_000, env });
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
 * Each test must pass on the cores that it names, and fail on the other.
 * @param {import('../../build/report.mjs').Stage} stage
 */
export async function directed({ check, figure }) {
  const image = await directedImage();
  for (const core of CORES) {
    const { tests, figures, finished, ending } = await runTests(await coreModel(core), image);
    for (const { name, cores, passed, notes } of tests) {
      const expected = cores === core || cores === 'both';
      check(`${core}${expected ? '' : ' must fail'}: ${name}`, passed === expected, notes);
    }
    check(`${core}: the program runs to its end`, finished && tests.length > 0, ending);
    figure(`${core}Cycles`, figures);
  }
}
