// Builds V8, or finds it in the cache.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { CACHE, cached, hashOf } from '../lib/cache.mjs';
import { DEBIAN } from '../lib/debian.mjs';
import { ROOT, pin } from '../lib/deps.mjs';
import { LLVM, llvmEnv } from '../lib/llvm.mjs';
import { ninja } from '../lib/ninja.mjs';
import { riscvFlags, riscvSysroot } from '../lib/riscv.mjs';
import { capture, say } from '../lib/shell.mjs';
import { buildGn } from './gn.mjs';
import { GN_SOURCE, applyStack, readList, stackFiles, unpackDebianSource } from './source.mjs';

const HERE = join(ROOT, 'build/v8');
const OUTS = { x64: 'out/donky', riscv64: 'out/donky-riscv64' };
const ARCHIVE = 'obj/libv8_monolith.a';
export const TIME_ZONES = 'third_party/icu/tzres';

// Debian's shared libc++ is older than its headers, so the build's own tools link it statically.
const TOOLCHAIN = {
  CC: 'clang',
  CXX: 'clang++',
  AR: 'llvm-ar',
  NM: 'llvm-nm',
  CPPFLAGS: '',
  CFLAGS: '-Wno-unknown-warning-option',
  CXXFLAGS: '-stdlib=libc++ -Wno-unknown-warning-option',
  LDFLAGS: '-stdlib=libc++ -static-libstdc++',
};

/** @typedef {'x64' | 'riscv64'} Cpu */

/**
 * V8's own tools are built for RISC-V too, and emulated. Otherwise all of V8 would be compiled a
 * second time, for the program that makes the snapshot.
 */
async function riscvToolchain() {
  const sysroot = await riscvSysroot();
  const flags = riscvFlags(sysroot);
  return {
    CC: `clang ${flags}`,
    CXX: `clang++ ${flags}`,
    // A core with RV64GC alone, and Sv39's addresses.
    V8_EMULATOR: `qemu-riscv64 -cpu sifive-u54 -R 256G -L ${sysroot}`,
  };
}

/** @param {Cpu} cpu */
function argsFor(cpu) {
  return ['args.gn', `args-${cpu}.gn`]
    .map((name) => readFileSync(join(HERE, name), 'utf8'))
    .join('');
}

/**
 * @param {string} tree
 * @param {Cpu} cpu
 */
async function compile(tree, cpu) {
  const env = { ...llvmEnv(), ...TOOLCHAIN, ...(cpu === 'riscv64' && (await riscvToolchain())) };
  const out = join(tree, OUTS[cpu]);
  mkdirSync(out, { recursive: true });
  const llvm = `clang_base_path = ${JSON.stringify(LLVM)}\nclang_version = "${pin('llvm_version')}"\n`;
  writeFileSync(join(out, 'args.gn'), argsFor(cpu) + llvm);
  const gn = join(tree, 'buildtools/linux64/gn');
  if (!existsSync(gn)) await buildGn(join(tree, GN_SOURCE), gn);
  const gen = ['gen', out, '--root-pattern=//:v8_monolith', '--script-executable=python3'];
  capture(gn, gen, { cwd: tree, env, stdio: ['ignore', 2, 2] });
  await ninja('V8', out, ['v8_monolith'], env);
}

/**
 * The licences of what the archive holds, as paths in a tree.
 * @param {string} tree
 */
export function licencesOf(tree) {
  return readList(join(HERE, 'licences')).map((path) => ({ path, file: join(tree, path) }));
}

/**
 * Changes whenever the archive would.
 * @param {Cpu} cpu
 */
function inputs(cpu) {
  const files = ['debian-patches', 'licences', 'system-llvm.patch'];
  return hashOf([
    ['chromium_source_sha256', 'chromium_debian_sha256', 'llvm_version'].map(pin),
    TOOLCHAIN,
    argsFor(cpu),
    [...files.map((name) => join(HERE, name)), ...stackFiles()].map((file) =>
      readFileSync(file, 'utf8'),
    ),
  ]);
}

/**
 * Returns a folder with V8's `include/`, licences, time zones and archive, as in its tree.
 * @param {Cpu} cpu
 */
export async function buildV8(cpu = 'x64') {
  if (process.env.DONKY_V8_CHECKOUT) {
    const tree = resolve(process.env.DONKY_V8_CHECKOUT);
    applyStack(tree);
    await compile(tree, cpu);
    return tree;
  }
  const hash = inputs(cpu);
  return cached(`v8-${hash}`, async (result) => {
    if (!DEBIAN) {
      throw new Error(
        "V8's source comes from Debian 12 or 13. Elsewhere, set DONKY_V8_CHECKOUT; see docs/building.md.",
      );
    }
    say(
      `V8 ${pin('v8_version')} is built once, in ${CACHE}. That takes a download of 820 MB, 3 GB of ` +
        'disk and about an hour of CPU time. It resumes if it is interrupted.',
    );
    const tree = await cached(`v8-${hash}-tree`, async (folder) => {
      await unpackDebianSource(folder);
      applyStack(folder);
    });
    await compile(tree, cpu);
    const licences = licencesOf(tree).map((licence) => licence.path);
    for (const path of ['include', join(OUTS[cpu], ARCHIVE), TIME_ZONES, ...licences]) {
      cpSync(join(tree, path), join(result, path), { recursive: true });
    }
  }).finally(() => {
    if (existsSync(join(CACHE, `v8-${hash}`)))
      rmSync(join(CACHE, `v8-${hash}-tree`), { recursive: true, force: true });
  });
}
