// What can be checked of the SD card with no board: that the boot ROM's code finds the payload,
// and that those very bytes boot on the model and run a test.
import { closeSync, openSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../../../build/lib/shell.mjs';
import { READY, cardImage } from '../../build/board.mjs';
import { onModel } from '../../build/console.mjs';
import { patchedTree } from '../../build/cva6.mjs';
import { RAM_BASE } from '../../build/payload.mjs';
import { CXX, OUT, clang } from '../../build/programs.mjs';
import { HW } from '../../build/stacks.mjs';

const TEST = 'controlflow-recursive';
/** The ROM's deepest calls have two sectors and little else on its stack. */
const ROM_STACK = 4096;

/**
 * Returns the path of what the ROM copies to RAM.
 * @param {string} rom the folder of its source
 * @param {string} card
 */
function loadAsRom(rom, card) {
  const [object, program, ram] = [join(OUT, 'gpt.o'), join(OUT, 'rom-host'), join(OUT, 'card.ram')];
  clang('-w', '-c', join(rom, 'src/gpt.c'), '-o', object);
  clang('--driver-mode=g++', ...CXX, join(HW, 'test/card/rom-host.cc'), object, '-o', program);
  const files = [openSync(card, 'r'), openSync(ram, 'w')];
  run(program, [], { stdio: [...files, 2] });
  files.forEach(closeSync);
  return ram;
}

/**
 * The top of the stack, from the words that go into the bitstream: `addiw sp, zero, A`, and then
 * `slli sp, sp, B`.
 * @param {string} rom
 */
function romStack(rom) {
  const words = readFileSync(join(rom, 'bootrom_64.sv'), 'utf8');
  const [, b = '', a = ''] = /_(\w{3})11113,\s+64'h(\w{3})0011b_/.exec(words) ?? [];
  return parseInt(a, 16) * 2 ** parseInt(b, 16);
}

/** @param {import('../../build/report.mjs').Stage} stage */
export async function card({ check, figure }) {
  const file = join(OUT, 'card.img');
  rmSync(file, { force: true });
  const payload = readFileSync(await cardImage(file));
  figure('payloadMiB', Math.ceil(payload.length / 2 ** 20));

  const rom = join(await patchedTree(), 'corev_apu/fpga/src/bootrom');
  const ram = loadAsRom(rom, file);
  const loaded = readFileSync(ram);
  check("the ROM's code loads the payload", loaded.subarray(0, payload.length).equals(payload));
  check("it ends below the ROM's stack", RAM_BASE + loaded.length <= romStack(rom) - ROM_STACK);

  const lines = await onModel(ram, async (machine) => {
    await machine.until(READY);
    machine.input.write(`suites ${TEST}; echo status $?\n`);
    return machine.until(/^status \d+$/);
  });
  const row = new RegExp(`^${TEST} +[1-9]\\d+ +[1-9]\\d+ +[\\d.]+$`);
  check(
    `it boots on the model, where ${TEST} passes in a domain and without`,
    lines.at(-1) === 'status 0' && lines.some((line) => row.test(line)),
    lines.join('\n'),
  );
}
