// Moves a running Linux from the model to the RTL, which would need hours to start Node.
//
// A checkpoint is an image of all RAM. Linux reaches devices only through the firmware, so the rest
// of the machine's state is the hart's registers and the CLINT's. A program that puts those back
// takes the place of start.S. The RTL's caches, TLBs and predictors start empty.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from '../../build/lib/shell.mjs';
import { onModel } from './console.mjs';
import { Debugger } from './gdb.mjs';
import { RAM_MIB } from './payload.mjs';
import { OUT, buildImage } from './programs.mjs';

/** @typedef {import('./console.mjs').Machine} Machine */

/** In the order of writing. The core has eight PMP entries. */
const CSRS = `
  pmpaddr0 pmpaddr1 pmpaddr2 pmpaddr3 pmpaddr4 pmpaddr5 pmpaddr6 pmpaddr7 pmpcfg0
  mtvec mscratch medeleg mideleg mie mip mcounteren
  stvec sscratch sepc scause stval scounteren satp sedeleg
  dkru ustatus utvec uscratch uepc ucause utval fcsr`;
/** As in hw/sim/devices.h. */
const CLINT = /** @type {const} */ ([
  [0x200_bff8, 8],
  [0x200_4000, 8],
  [0x200_0000, 4],
]);

// GDB's numbers for registers, after x0 to x31.
const [PC, F0] = [32, 33];
const SUPERVISOR = 1n;
const MPP_SHIFT = 11n;
const MIE = 1n << 3n;
const FLOATING_POINT_ON = 3n << 13n;

/**
 * Returns the assembly of a program that goes on from where the model has stopped.
 * @param {Debugger} gdb
 */
async function resumption(gdb) {
  // Only the kernel runs with no state in mepc, and can read all of the extension's registers.
  while ((await gdb.register('priv')) !== SUPERVISOR) await gdb.runBriefly();
  if ((await gdb.register('pmpcfg2')) !== 0n) throw new Error('the RTL has too few PMP entries');

  const code = ['.include "hw/bare/donky.inc"', '.section .text.start, "ax"', '.globl _start'];
  /** @type {(value: bigint, instruction: string) => void} */
  const put = (value, instruction) => void code.push(`li t0, ${value}`, instruction);
  code.push('_start:');
  put(FLOATING_POINT_ON, 'csrw mstatus, t0');
  for (let i = 0; i < 32; i++) put(await gdb.register(F0 + i), `fmv.d.x f${i}, t0`);
  for (const [address, size] of CLINT) {
    code.push(`li t1, ${address}`);
    put(await gdb.read(address, size), `${size === 8 ? 'sd' : 'sw'} t0, (t1)`);
  }
  for (const name of CSRS.trim().split(/\s+/)) put(await gdb.register(name), `csrw ${name}, t0`);
  put(await gdb.register(PC), 'csrw mepc, t0');
  const status = (await gdb.register('mstatus')) & ~MIE & ~(3n << MPP_SHIFT);
  put(status | (SUPERVISOR << MPP_SHIFT), 'csrw mstatus, t0');
  for (let i = 1; i < 32; i++) code.push(`li x${i}, ${await gdb.register(i)}`);
  return [...code, 'fence', 'mret', ''].join('\n');
}

/**
 * @param {string} socket of the model's debugger
 * @param {string} ram the file that is the model's memory
 * @param {string} file
 */
async function save(socket, ram, file) {
  const source = join(OUT, 'resume.S');
  const gdb = new Debugger(socket);
  try {
    await gdb.attach();
    writeFileSync(source, await resumption(gdb));
    run('cp', ['--sparse=always', ram, file]);
    await gdb.detach();
  } finally {
    gdb.close();
  }
  writeFileSync(file, readFileSync(buildImage('resume', [source])), { flag: 'r+' });
}

/**
 * As onModel(), but `use` also gets a function that writes a checkpoint to a file.
 * @template T
 * @param {string} payload
 * @param {(machine: Machine, checkpoint: (file: string) => Promise<void>) => Promise<T>} use
 */
export async function withCheckpoints(payload, use) {
  const folder = mkdtempSync(join(tmpdir(), 'donky-checkpoints-'));
  const [ram, socket] = [join(folder, 'ram'), join(folder, 'socket')];
  const args = [
    ...['-object', `memory-backend-file,id=m,size=${RAM_MIB}M,share=on,mem-path=${ram}`],
    ...['-machine', 'memory-backend=m', '-gdb', `unix:${socket},server=on,wait=off`],
  ];
  const checkpoint = (/** @type {string} */ file) => save(socket, ram, file);
  try {
    return await onModel(payload, (machine) => use(machine, checkpoint), args);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
