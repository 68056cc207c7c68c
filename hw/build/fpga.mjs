// The design for the KC705 board: CVA6's own top, constraints and Vivado scripts around our core.
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { run, say } from '../../build/lib/shell.mjs';
import { RTL, makeArguments, patchedTree } from './cva6.mjs';
import { filesIn } from './stacks.mjs';
import { OUT } from './programs.mjs';
import { findYosys } from './yosys.mjs';

// Vivado's cores and primitives, and the one module that is in VHDL.
const VIVADOS_OWN = /^(xlnx_\w+|[A-Z][A-Z0-9_]+|apb_uart)$/;

/**
 * Copies the design into a new folder, and runs upstream's build there.
 * @param {string} folder
 * @param {string[]} flags for make
 */
async function make(folder, flags = []) {
  cpSync(await patchedTree(), folder, {
    recursive: true,
    filter: (path) => basename(path) !== '.git',
  });
  cpSync(RTL, join(folder, 'donky'), { recursive: true });
  const args = [...makeArguments(join(folder, 'donky')), ...flags, 'BOARD=kc705', 'fpga'];
  run('make', args, { cwd: folder });
}

/** @param {string} folder */
export async function bitstream(folder) {
  if (existsSync(folder)) throw new Error(`${folder} exists already`);
  if (spawnSync('vivado', ['-version']).error)
    throw new Error("vivado is not on the PATH. Source Vivado's settings64.sh first.");
  await make(folder);
  say(`the bitstream is ${join(folder, 'corev_apu/fpga/work-fpga/ariane_xilinx.bit')}`);
}

/**
 * Goes as far as it can without Vivado: it elaborates the top from the files that Vivado would get.
 * @param {import('./report.mjs').Stage} stage
 */
export async function fpga({ check }) {
  const folder = join(OUT, 'fpga');
  rmSync(folder, { recursive: true, force: true });
  // The inner make, which would start Vivado, has nothing to do without this target.
  await make(folder, ['--silent', 'mcs=']);
  const cwd = join(folder, 'corev_apu/fpga');
  const script = readFileSync(join(cwd, 'scripts/add_sources.tcl'), 'utf8');
  // Upstream lists the test bench's peripherals too, before the board's, which replace them.
  const sources = [...new Set(script.match(/[^\s{]+\.sv\b/g))].filter(
    (file) => !file.endsWith('tb/ariane_peripherals.sv'),
  );
  const ours = filesIn(join(folder, 'donky'));
  check(
    "Vivado's script lists our modules",
    ours.every((file) => sources.includes(file)),
  );

  const cells = '../../common/submodules/common_cells/include';
  const command = [
    'read_slang -j1 --single-unit --ast-compilation-only --error-limit 0 --top ariane_xilinx',
    // Upstream's write buffer slices its user bits even when it has none.
    '-Wno-range-width-oob',
    ...[cells, '../axi/include', '../register_interface/include'].map((path) => `-I ${path}`),
    ...['src/kc705.svh', `${cells}/common_cells/registers.svh`, ...sources],
  ];
  const { stdout } = spawnSync(await findYosys(), ['-p', command.join(' ')], {
    cwd,
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  const errors = stdout.match(/^\S+: error: .*/gm) ?? [];
  const missing = errors.map((line) => /unknown module '(\w+)'/.exec(line)?.[1] ?? '');
  const others = errors.filter((_, i) => !VIVADOS_OWN.test(missing[i] ?? ''));
  check(
    'the KC705 top elaborates, and lacks only what Vivado supplies',
    missing.includes('xlnx_mig_7_ddr3') && others.length === 0,
    others.join('\n') || stdout.slice(-2000),
  );
}
