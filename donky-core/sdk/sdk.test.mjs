// dist/sdk, with the system's compilers, and the programs and commands in the docs.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { BACKENDS, ROOT, temporaryFolder } from '../../node-addon/test/support.mjs';

const SDK = join(ROOT, 'dist/sdk');

/** Writes the files in one section of a page to a new folder, and runs its commands there. */
function follow(context, page, heading) {
  const folder = temporaryFolder(context);
  // A copy shows that nothing depends on the checkout.
  cpSync(join(ROOT, 'dist'), join(folder, 'node_modules/donky/dist'), {
    recursive: true,
    filter: (path) => !/donky-engine|licences/.test(path),
  });
  cpSync(join(ROOT, 'package.json'), join(folder, 'node_modules/donky/package.json'));
  const sections = readFileSync(join(ROOT, 'docs', page), 'utf8').split(/^## /m);
  const section = sections.find((text) => text.startsWith(heading));
  for (const [, text, name] of section.matchAll(/^```\w+\n(\/\/ (\S+)\n.*?)^```/gms))
    writeFileSync(join(folder, name), text);
  const env = { ...process.env, SDK: join(folder, 'node_modules/donky/dist/sdk') };
  execFileSync('sh', ['-ec', /^```sh\n(.*?)^```/ms.exec(section)[1]], { cwd: folder, env });
  return folder;
}

for (const [heading, printed] of [
  ['A first program', (isolation) => `42 under ${isolation}\n`],
  ['Typed dcalls', () => 'log: greeting Ada\nHello, Ada\ncaught: nobody to greet\n'],
]) {
  it(`builds and runs "${heading}" of the C guide`, (context) => {
    const cwd = follow(context, 'c-api.md', heading);
    for (const isolation of BACKENDS) {
      assert.equal(
        execFileSync('./host', [isolation], { cwd, encoding: 'utf8' }),
        printed(isolation),
      );
    }
  });
}

it('builds and runs the example in the manual of Domain', (context) => {
  const cwd = follow(context, 'domains.md', 'An example');
  for (const isolation of BACKENDS) {
    const options = { cwd, encoding: 'utf8', env: { DONKY_ISOLATION: isolation } };
    assert.equal(execFileSync(process.execPath, ['main.mjs'], options), '10n\n');
  }
});

it("exports exactly the host's functions, and needs no library but glibc", () => {
  const read = (...args) =>
    execFileSync('readelf', [...args, '--wide', join(SDK, 'lib/libdonky.so')], {
      encoding: 'utf8',
    });
  const exported = read('--dyn-syms').match(/(?<= DEFAULT +\d+ )\S+/g);
  const declared = ['api.h', 'donky.h', 'filter.h'].flatMap((name) =>
    readFileSync(join(SDK, 'include/donky', name), 'utf8').match(/(?<=^\w.* )donky_\w+(?=\()/gm),
  );
  assert.deepEqual(exported.sort(), declared.sort());
  for (const library of read('--dynamic').match(/(?<=Shared library: \[)[^\]]+/g))
    assert.match(library, /^(libc|libm|ld-linux-x86-64)\.so/);
});
