// A payload is a flat image for the start of RAM that boots Linux. The same bytes run on the
// board, on the RTL, and on the model of their machine.
//
//   0         64 KiB        1 MiB     2 MiB: Linux's memory
//   start.S   device tree   OpenSBI   kernel     initramfs
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installTools } from '../../build/lib/apt.mjs';
import { capture } from '../../build/lib/shell.mjs';
import { LINUX, OPENSBI } from './linux.mjs';
import { OUT, buildImage } from './programs.mjs';
import { HW, built } from './stacks.mjs';

export const RAM_BASE = 0x8000_0000;
export const RAM_MIB = 1024;
export const TIMER_HZ = 25e6;
export const CORE_HZ = 50e6;

const MIB = 2 ** 20;
const OFFSETS = { DEVICE_TREE: 64 * 1024, FIRMWARE: MIB, KERNEL: 2 * MIB };
/** Where the kernel's header has its size in memory. */
const IMAGE_SIZE_FIELD = 16;
/** The UART stays the firmware's. The level hides its driver's complaint about that. */
const ARGUMENTS = ['console=hvc0', 'earlycon=sbi', '8250.nr_uarts=0', 'loglevel=3'];

/**
 * @typedef {object} PayloadOptions
 * @property {string} root a folder that becomes the initramfs, with an `init`
 * @property {boolean} [compress] makes it smaller, and slower to boot
 * @property {number} [memoryMiB]
 * @property {string[]} [args] further arguments of the kernel
 * @property {Buffer} [seed] for the kernel's random numbers, as the machine has no source of them
 */

/**
 * @param {PayloadOptions} options
 * @param {number} start of the initramfs in memory
 * @param {number} size
 */
function deviceTree({ memoryMiB = RAM_MIB, args = [], seed = Buffer.alloc(32, 1) }, start, size) {
  const base = RAM_BASE + OFFSETS.KERNEL;
  const input = `${readFileSync(join(HW, 'payload/machine.dts'), 'utf8')}
/ {
  memory@${base.toString(16)} {
    device_type = "memory";
    reg = <0 ${base} 0 ${memoryMiB * MIB - OFFSETS.KERNEL}>;
  };
  chosen {
    bootargs = ${JSON.stringify([...ARGUMENTS, ...args].join(' '))};
    linux,initrd-start = <0 ${start}>;
    linux,initrd-end = <0 ${start + size}>;
    rng-seed = [${seed.toString('hex')}];
  };
};`;
  const file = join(OUT, 'machine.dtb');
  capture('dtc', ['-I', 'dts', '-O', 'dtb', '-o', file], { input });
  return readFileSync(file);
}

/**
 * Returns the path of the payload.
 * @param {string} name
 * @param {PayloadOptions} options
 */
export async function buildPayload(name, options) {
  installTools(['model']);
  const firmware = readFileSync(join(await built(OPENSBI), 'fw_dynamic.bin'));
  const kernel = readFileSync(join(await built(LINUX), 'Image'));
  const addresses = Object.entries(OFFSETS).map(([part, at]) => `-D${part}=${RAM_BASE + at}`);
  const start = readFileSync(buildImage('start', [join(HW, 'payload/start.S'), ...addresses]));

  const file = join(OUT, `${name}.payload`);
  const archive = 'find . | sort | cpio --quiet --create --format=newc --owner=0:0';
  const command = `${archive} ${options.compress ? '| gzip' : ''} > "$0"`;
  capture('bash', ['-o', 'pipefail', '-c', command, file], { cwd: options.root });
  const initramfs = readFileSync(file);

  // Linux keeps whole huge pages for its own image.
  const kernelSize = Number(kernel.readBigUInt64LE(IMAGE_SIZE_FIELD));
  const head = Buffer.alloc(OFFSETS.KERNEL + Math.ceil(kernelSize / (2 * MIB)) * 2 * MIB);
  start.copy(head);
  deviceTree(options, RAM_BASE + head.length, initramfs.length).copy(head, OFFSETS.DEVICE_TREE);
  firmware.copy(head, OFFSETS.FIRMWARE);
  kernel.copy(head, OFFSETS.KERNEL);
  writeFileSync(file, Buffer.concat([head, initramfs]));
  return file;
}
