// A program that compiles with isolated-vm's types compiles with ours, however it imports them.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import ts from 'typescript';
import { ROOT, temporaryFolder } from './support.mjs';

const REAL = join(process.env.DONKY_TEST_PEERS, 'isolated-vm');
const USE = readFileSync(join(ROOT, 'node-addon/test/isolated-vm/typed-use.ts.txt'), 'utf8');
const DECLARED = readFileSync(join(REAL, 'isolated-vm.d.ts'), 'utf8').matchAll(
  /^\s*(?:export )?(?:type|class) (\w+)[< ]/gm,
);
const NAMES = [...DECLARED].map(([, name]) => name);

const named = (from) => `import { Isolate, type Reference } from '${from}';
  import type { ${NAMES.map((name) => `${name} as _${name}`).join(', ')} } from '${from}';
  export const global: Reference = new Isolate().createContextSync().global;`;

const PROGRAMS = {
  'default.mts': (from) => `import ivm from '${from}';\n${USE}`,
  'default.cts': (from) => `import ivm from '${from}';\n${USE}`,
  'star.cts': (from) => `import * as ivm from '${from}';\n${USE}`,
  'require.cts': (from) => `import ivm = require('${from}');\n${USE}`,
  'type.mts': (from) =>
    `import type ivm from '${from}';\nexport type T = [ivm.Reference<1>, typeof ivm.Isolate];`,
  'named.mts': named,
  'named.cts': named,
};

it('has the types of isolated-vm', (context) => {
  assert.ok(NAMES.length > 50 && NAMES.includes('ResultTypeSync'));
  const folder = temporaryFolder(context);
  mkdirSync(join(folder, 'node_modules'));
  for (const [name, path] of Object.entries({ real: REAL, donky: ROOT, 'isolated-vm': ROOT })) {
    symlinkSync(path, join(folder, 'node_modules', name));
  }
  const files = ['real', 'donky/isolated-vm', 'isolated-vm'].flatMap((from) =>
    Object.entries(PROGRAMS).map(([name, program]) => {
      const path = join(folder, `${from.replace('/', '-')}-${name}`);
      writeFileSync(path, program(from));
      return path;
    }),
  );
  const program = ts.createProgram(files, {
    strict: true,
    module: ts.ModuleKind.Node16,
    target: ts.ScriptTarget.ES2022,
    lib: ['lib.es2022.d.ts', 'lib.dom.d.ts'],
    types: [],
    skipDefaultLibCheck: true,
  });
  const host = { ...ts.sys, getCanonicalFileName: String, getNewLine: () => '\n' };
  assert.equal(ts.formatDiagnostics(ts.getPreEmitDiagnostics(program), host), '');
});
