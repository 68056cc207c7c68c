// What an install from git needs. A soak makes a real one, which is a whole build.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { ROOT } from '../lib/deps.mjs';
import { ownFiles } from '../lib/files.mjs';
import { OUT } from '../lib/project.mjs';
import { capture } from '../lib/shell.mjs';

it('builds when npm prepares it, from sources and headers that git has', () => {
  const { scripts } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  assert.equal(scripts.prepare, scripts.build);

  const ask = (...args) => capture('ninja', ['-t', ...args], { cwd: OUT }).split(/\s+/);
  const inputs = ask('inputs', 'product');
  const read = [...inputs, ...ask('deps', ...inputs.filter((path) => path.endsWith('.o')))]
    .filter((path) => /^\.\.\/(?!\.\.|node_modules)/.test(path))
    .map((path) => join('out', path));
  assert.ok(read.includes('donky-core/include/donky/donky.h'));
  const inGit = new Set(ownFiles());
  assert.deepEqual(
    read.filter((path) => !inGit.has(path)),
    [],
  );
});
