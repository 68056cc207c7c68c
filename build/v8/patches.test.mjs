// The patch stack is whole, and the commands that maintain it work.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { it } from 'node:test';
import { ROOT, runNode, temporaryFolder } from '../../node-addon/test/support.mjs';
import { STACK, git, stackFiles } from './source.mjs';

it('lists every patch, in order, and each gives its reason', () => {
  const files = stackFiles();
  assert.deepEqual(
    files.map((file) => basename(file)),
    readdirSync(STACK)
      .filter((name) => name.endsWith('.patch'))
      .sort(),
  );
  for (const file of files) {
    const [, reason] = /^Subject: .*?\n\n(.*?)^diff --git/ms.exec(readFileSync(file, 'utf8'));
    assert.ok(reason.trim().length > 40, `${file} gives no reason`);
  }
});

it('exports a stack, and moves it to a newer V8 where it no longer applies as it is', (context) => {
  const folder = temporaryFolder(context);
  const write = (path, text) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  };
  const commit = (tree, message) => {
    git(join(folder, tree), 'add', '--all');
    git(join(folder, tree), 'commit', '--message', message);
  };
  const v8 = (...args) =>
    runNode(['donky/build/v8/patches.mjs', ...args], {
      cwd: folder,
      env: { PATH: process.env.PATH },
    });
  cpSync(join(ROOT, 'build'), join(folder, 'donky/build'), { recursive: true });
  write(
    'donky/build/v8/system-llvm.patch',
    '--- a/flags\n+++ b/flags\n@@ -1 +1 @@\n-theirs\n+ours\n',
  );
  write('donky/v8-patches/.patches', '');
  write('donky/DEPS', 'vars = {\n"v8_version": "1"\n}');
  for (const [tree, major, first] of [
    ['old', 1, 'a'],
    ['new', 2, 'A'],
  ]) {
    write(`${tree}/include/v8-version.h`, `#define V8_MAJOR_VERSION ${major}\n`);
    write(`${tree}/flags`, 'theirs\n');
    write(`${tree}/heap.cc`, `${first}\nb\nc\nd\n`);
    git(join(folder, tree), 'init');
    commit(tree, 'Upstream');
  }
  git(join(folder, 'old'), 'tag', 'donky-base');
  write('old/heap.cc', 'a\nb\nc\nhooked\n');
  commit('old', 'Add a hook');
  assert.equal(v8('export', 'old').status, 0);
  assert.equal(
    readFileSync(join(folder, 'donky/v8-patches/.patches'), 'utf8'),
    '0001-Add-a-hook.patch\n',
  );

  assert.match(v8('rebase', 'old', 'new').stderr, /has V8 2, and DEPS pins 1/);
  write('donky/DEPS', 'vars = {\n"v8_version": "2"\n}');
  assert.equal(v8('rebase', 'old', 'new').status, 0);
  assert.equal(readFileSync(join(folder, 'new/heap.cc'), 'utf8'), 'A\nb\nc\nhooked\n');
});
