// The shipped binaries need nothing that glibc 2.34 lacks.
import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { ROOT, temporaryFolder } from '../../node-addon/test/support.mjs';
import { unmetNeeds } from '../lib/glibc.mjs';
import { llvmEnv } from '../lib/llvm.mjs';
import { capture } from '../lib/shell.mjs';

it('ships no binary that needs more than glibc 2.34', () => {
  const files = ['dist/native', 'dist/sdk/lib'].flatMap((folder) =>
    readdirSync(join(ROOT, folder))
      .filter((name) => name !== 'image.flags')
      .map((name) => join(ROOT, folder, name)),
  );
  assert.ok(files.length >= 8);
  for (const file of files) assert.deepEqual(unmetNeeds(file), [], file);
});

it('finds what is newer, and unwinds through what takes its place', (context) => {
  const cwd = temporaryFolder(context);
  writeFileSync(
    join(cwd, 'throws.cc'),
    `extern "C" long __isoc23_strtol(const char*, char**, int);
    extern "C" int __isoc23_sscanf(const char*, const char*, ...);
    [[gnu::noinline]] void Throw(int value) { throw value; }
    int main() {
      int number = 42;
    #ifdef C23
      if (__isoc23_sscanf("40", "%d", &number) != 1) return 2;
      number += __isoc23_strtol("2", nullptr, 10);
    #endif
      try { Throw(number); } catch (int value) { return value - 42; } return 1; }`,
  );
  const link = (...flags) => {
    const common = ['throws.cc', '-stdlib=libc++', '-static-libstdc++', '-fuse-ld=lld'];
    capture('clang++', [...common, '-Wl,--gc-sections', ...flags], { cwd, env: llvmEnv() });
    capture('./a.out', [], { cwd });
    return unmetNeeds(join(cwd, 'a.out'));
  };
  assert.ok(link().includes('libgcc_s.so.1'));
  assert.ok(link('-static-libgcc').includes('_dl_find_object@GLIBC_2.35'));
  const objects = ['old-glibc.o', 'old-glibc-c23.S.o'].map((name) =>
    join(ROOT, 'out/obj/build/gn/old_glibc', name),
  );
  const ours = ['-static-libgcc', '-DC23', '-Wl,--wrap=_dl_find_object', ...objects];
  assert.deepEqual(link(...ours), []);
  assert.deepEqual(link(...ours, '-Wl,-z,pack-relative-relocs'), ['GLIBC_ABI_DT_RELR']);
});
