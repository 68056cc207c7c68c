// Boots Linux on the model, with Debian's riscv64 programs and this checkout.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { unpackForRiscv } from '../../build/lib/apt.mjs';
import { CACHE, cached, hashOf } from '../../build/lib/cache.mjs';
import { ROOT, pin } from '../../build/lib/deps.mjs';
import { LINUX, OPENSBI } from './linux.mjs';
import { qemuCommand } from './qemu.mjs';
import { HW, built } from './stacks.mjs';
import { RISCV_DIST } from './system.mjs';

/**
 * @typedef {object} ModelOptions
 * @property {'donky' | 'baseline'} [core] the baseline lacks the extension
 * @property {number} [harts] With one, the default, an instruction takes a nanosecond of the
 *   model's clock, however busy this machine is. More harts run in parallel, by the real clock.
 * @property {number} [memoryMiB]
 * @property {string[]} [folders] further folders to show, read-only and at their own paths
 */

const BEGIN = 'donky-model-begins';
const END = 'donky-model-ends:';

/** @param {string} text */
export const quote = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

/** Returns a folder with Node, BusyBox and their libraries, for riscv64. */
export function riscvDisk() {
  return cached(`riscv-disk-${hashOf(pin('riscv_programs'))}`, (folder) => {
    unpackForRiscv('riscv_programs', folder, true);
    for (const name of ['mnt', 'new']) fs.mkdirSync(join(folder, name));
    fs.symlinkSync('busybox', join(folder, 'usr/bin/env'));
  });
}

/**
 * Each folder that the model shows, and where.
 * @param {string[]} further
 */
function sharedFolders(further) {
  const dist = join(ROOT, 'dist');
  const shares = [...new Set([ROOT, CACHE, ...further])].sort().map((to) => ({ from: to, to }));
  if (!fs.existsSync(RISCV_DIST)) return shares;
  fs.mkdirSync(dist, { recursive: true });
  return [...shares, { from: RISCV_DIST, to: dist }];
}

/**
 * Calls `use` with QEMU's command, but for its console and its clock.
 * @template T
 * @param {string} start the shell script that follows hw/model/init.sh
 * @param {ModelOptions} options
 * @param {(command: [string, ...string[]]) => Promise<T>} use
 */
async function withMachine(start, options, use) {
  const { core = 'donky', harts = 1, memoryMiB = 4096, folders = [] } = options;
  const qemu = await qemuCommand(core);
  const firmware = join(await built(OPENSBI), 'fw_jump.bin');
  const kernel = join(await built(LINUX), 'Image');
  const disk = await riscvDisk();
  const shares = sharedFolders(folders);

  const files = fs.mkdtempSync(join(tmpdir(), 'donky-model-'));
  try {
    const prologue = `date -s @${Math.floor(Date.now() / 1000)} >/dev/null\ncd ${quote(ROOT)}`;
    fs.writeFileSync(join(files, 'start'), `${prologue}\n${start}\n`);
    fs.writeFileSync(join(files, 'folders'), shares.map(({ to }, i) => `f${i} ${to}\n`).join(''));
    fs.copyFileSync(join(HW, 'model/init.sh'), join(files, 'init.sh'));
    const share = (/** @type {string} */ tag, /** @type {string} */ path) => [
      '-fsdev',
      `local,id=${tag},path=${path.replaceAll(',', ',,')},readonly=on,security_model=none,multidevs=remap`,
      ...['-device', `virtio-9p-device,fsdev=${tag},mount_tag=${tag}`],
    ];
    const append = [
      'console=ttyS0 quiet panic=-1',
      'root=disk rootfstype=9p rootflags=cache=loose,msize=512000 PATH=/usr/bin',
      'init=/usr/bin/busybox -- sh -c "busybox mount -t 9p files /mnt && . /mnt/init.sh"',
    ];
    return await use([
      ...qemu,
      ...['-machine', 'virt,acpi=off', '-smp', String(harts), '-m', String(memoryMiB)],
      ...['-bios', firmware, '-kernel', kernel, '-append', append.join(' ')],
      // So that a request is answered before the next instruction, and the clock skips nothing.
      ...['-global', 'virtio-mmio.ioeventfd=off'],
      ...[...share('disk', disk), ...share('files', files)],
      ...shares.flatMap(({ from }, i) => share(`f${i}`, from)),
    ]);
  } finally {
    fs.rmSync(files, { recursive: true });
  }
}

/**
 * Runs a shell script on the model, as root, in the checkout. Only /tmp is for writing. When the
 * model is idle, the clock of a single hart skips to its next timer.
 *
 * `lines` has the script's standard output and error. If the script does not end, `status` is
 * null, and `lines` says why.
 * @param {string} script
 * @param {ModelOptions & { onLine?: (line: string) => void, limitSeconds?: number }} [options]
 *   the limit is in real time
 * @returns {Promise<{ status: number | null, lines: string[] }>}
 */
export function runOnModel(script, options = {}) {
  const { harts = 1, onLine, limitSeconds = 3600 } = options;
  // Through a pipe, so that programs do not take their output for a terminal.
  const start = `{ echo ${BEGIN}; sh -c ${quote(script)}; echo ${END}$?; } </dev/null 2>&1 | cat
sleep 1`;
  const clock = harts > 1 ? ['-accel', 'tcg,thread=multi'] : ['-icount', 'shift=0,sleep=off'];
  return withMachine(start, options, async ([program, ...args]) => {
    const qemu = spawn(program, [...args, ...clock, '-serial', 'stdio'], {
      stdio: ['ignore', 'pipe', 'inherit'],
      timeout: limitSeconds * 1000,
      killSignal: 'SIGKILL',
    });
    const closed = once(qemu, 'close');
    /** @type {string[]} */
    let lines = [];
    let begun = false;
    const add = (/** @type {string} */ line) => {
      lines.push(line);
      if (begun) onLine?.(line);
    };
    try {
      for await (const line of createInterface({ input: qemu.stdout, crlfDelay: Infinity })) {
        const [text = '', status] = line.split(END);
        if (line === BEGIN) [lines, begun] = [[], true];
        else if (text || status === undefined) add(text);
        if (status !== undefined) return { status: Number(status), lines };
      }
      const when = begun ? 'before the script ended' : 'while it booted';
      add(`the model ${qemu.killed ? `ran out of its ${limitSeconds} s` : 'stopped'} ${when}`);
      if (!begun && onLine) lines.forEach((line) => onLine(line));
      return { status: null, lines };
    } finally {
      qemu.kill('SIGKILL');
      await closed;
    }
  });
}

/** Gives this terminal to a shell on the model, until the user leaves it. */
export function shellOnModel() {
  const { columns, rows } = process.stdout;
  const start = `stty cols ${columns || 80} rows ${rows || 24}
echo "This is Linux on QEMU's model of the Donky CPU. The checkout is read-only, and /tmp is not."
echo "To leave, type exit, or Ctrl-A and then X."
TERM=${quote(process.env.TERM ?? 'vt100')} setsid -c sh -i
poweroff -f`;
  return withMachine(start, {}, async ([program, ...args]) => {
    const terminal = ['-icount', 'shift=0,sleep=on', '-serial', 'mon:stdio'];
    const qemu = spawn(program, [...args, ...terminal], { stdio: 'inherit' });
    const [status, signal] = await once(qemu, 'close');
    if (status !== 0) throw new Error(`QEMU failed (${signal ?? status})`);
  });
}
