import assert from 'node:assert/strict';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { temporaryFolder } from '../../node-addon/test/support.mjs';
import { LLVM } from './llvm.mjs';
import { tidyChecks } from './tidy.mjs';

const FILES = {
  '.clang-tidy': "Checks: '-*,bugprone-integer-division'\nWarningsAsErrors: '*'\n",
  'a.cc': '#include <a.h>\ndouble Half(Number n) { return n / 2; }\n',
  'system/a.h': 'using Number = double;\n',
};

/** A small project, and a function that returns the checks that it still needs. */
function checkout(context, cache) {
  const root = temporaryFolder(context);
  mkdirSync(join(root, 'system'));
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(root, name), text);
  const needed = (flags = '', args = []) => {
    const command = `${LLVM}/bin/clang++ -isystem${root}/system ${flags} -c a.cc`;
    const options = { folder: join(root, 'out'), args, root, cache };
    return tidyChecks([{ directory: root, file: 'a.cc', command }], options);
  };
  return { root, needed };
}

it('keeps a pass for every checkout, until anything that decides it changes', async (context) => {
  const cache = temporaryFolder(context);
  assert.equal(await checkout(context, cache).needed()[0](), undefined);
  const { needed } = checkout(context, cache);
  assert.equal(needed().length, 0);
  assert.equal(needed('-DFLAG').length, 1);
  assert.equal(needed('', ['--system-headers']).length, 1);
  for (const name of Object.keys(FILES)) {
    const { root, needed } = checkout(context, cache);
    appendFileSync(join(root, name), '\n');
    assert.equal(needed().length, 1, name);
  }
});

it('never keeps a failure, nor a pass of a file that changed meanwhile', async (context) => {
  const { root, needed } = checkout(context, temporaryFolder(context));
  const write = (text) => writeFileSync(join(root, 'system/a.h'), text);
  write('using Number = int;\n');
  assert.match(await needed()[0](), /bugprone-integer-division/);
  const [again] = needed();
  write(FILES['system/a.h']);
  assert.equal(await again(), undefined);
  write('using Number = int;\n');
  assert.equal(needed().length, 1);
});
