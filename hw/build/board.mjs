// The SD card for the KC705: a payload with Node, the product and the suites, in its first partition.
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join, relative } from 'node:path';
import { installTools } from '../../build/lib/apt.mjs';
import { ROOT } from '../../build/lib/deps.mjs';
import { capture, say } from '../../build/lib/shell.mjs';
import { strip } from '../../build/lib/ship.mjs';
import { prepareSuites } from '../test/suites/prepare.mjs';
import { riscvDisk } from './model.mjs';
import { buildPayload } from './payload.mjs';
import { OUT } from './programs.mjs';
import { HW } from './stacks.mjs';
import { RISCV_DIST, RISCV_OUT } from './system.mjs';

/** What the board says when its shell is about to start. */
export const READY = /^Donky is ready/;

const SUITES = ['SunSpider', 'Kraken', 'Octane'];

const SECTOR = 512;
/** The room before the partition and after it, for GPT's two tables. */
const MARGIN = 2 ** 20;
const ONIE_BOOT = '7412F7D5-A156-4B13-81DC-867174929325';

/** Every byte is read from the card at each start, and then takes RAM. */
const NEEDLESS = /^usr\/(share\/(doc|man|lintian|zoneinfo)|lib\/[^/]+\/gconv)$/;
const SOURCES = [
  'package.json',
  'hw/payload/table.mjs',
  'hw/test/suites/count.mjs',
  'hw/test/suites/summary.mjs',
  'js-bench/statistics.mjs',
  'test262/bare-tenant.mjs',
];
const PROGRAMS = ['donky-bare-engine', 'counters.node'];

/**
 * Returns a folder with the board's files.
 * @param {string[]} only names of suites or tests
 */
export async function boardFiles(only) {
  const root = join(OUT, 'board');
  const project = join(root, 'donky');
  fs.rmSync(root, { recursive: true, force: true });
  await prepareSuites(join(project, 'suites'), { only });

  const disk = await riscvDisk();
  const filter = (/** @type {string} */ path) => !NEEDLESS.test(relative(disk, path));
  fs.cpSync(disk, root, { recursive: true, verbatimSymlinks: true, filter });
  for (const name of ['bin', 'dev', 'proc', 'sys', 'tmp', 'donky/out/riscv'])
    fs.mkdirSync(join(root, name), { recursive: true });
  fs.cpSync(join(HW, 'payload/init.sh'), join(root, 'init'));
  fs.cpSync(join(HW, 'payload/suites.sh'), join(root, 'bin/suites'));

  fs.cpSync(RISCV_DIST, join(project, 'dist'), { recursive: true });
  for (const file of SOURCES) fs.cpSync(join(ROOT, file), join(project, file));
  for (const name of PROGRAMS) strip(join(RISCV_OUT, name), join(project, 'out/riscv', name));
  return root;
}

/**
 * The boot ROM copies all of the first partition to the start of RAM, and jumps there.
 * @param {string} file
 * @param {Buffer} payload
 */
function writeCard(file, payload) {
  const sectors = Math.ceil(payload.length / SECTOR);
  const card = Buffer.alloc(2 * MARGIN + sectors * SECTOR);
  payload.copy(card, MARGIN);
  fs.writeFileSync(file, card, { flag: 'wx' });
  const input = `label: gpt\nstart=${MARGIN / SECTOR}, size=${sectors}, type=${ONIE_BOOT}, name=donky\n`;
  capture('/sbin/sfdisk', ['--quiet', '--no-reread', '--no-tell-kernel', file], { input });
}

/**
 * Writes an image of the card, and returns the path of its payload.
 * @param {string} file
 */
export async function cardImage(file) {
  if (fs.existsSync(file)) throw new Error(`${file} exists already`);
  if (!fs.existsSync(join(file, '..'))) throw new Error(`there is no folder ${join(file, '..')}`);
  installTools(['model']);
  const options = { root: await boardFiles(SUITES), compress: true, seed: randomBytes(32) };
  const payload = await buildPayload('card', options);
  writeCard(file, fs.readFileSync(payload));
  say(`the card's image is ${file}, of ${Math.ceil(fs.statSync(file).size / 2 ** 20)} MiB`);
  return payload;
}
