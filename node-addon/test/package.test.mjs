// The package, installed outside the checkout. DONKY_TEST_NODES has the versions of Node.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { unlistedKeyWrites } from '../../build/key-writes.mjs';
import { BACKENDS, ROOT, SOAK_ONLY, temporaryFolder } from './support.mjs';

const run = (cwd, program, args, env = process.env) =>
  execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });

function newProject(context) {
  const folder = temporaryFolder(context);
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  return folder;
}

const USE = `import { createRequire } from 'node:module';
  import { DonkyError, Tenant, npmResolver } from 'donky';
  if (createRequire(import.meta.url)('donky').Tenant !== Tenant) throw new Error('two copies');
  const tenant = new Tenant({ globals: { twice: async (n) => 2 * n }, modules: npmResolver('.') });
  await tenant.import('./package.json');
  const answer = await tenant.eval('twice(21)');
  try { tenant.evalSync('for (;;);', { timeoutMs: 20 }) }
  catch (error) { console.log(process.version, tenant.isolation, answer, error instanceof DonkyError) }`;

const TYPED_USE = `import { DonkyError, Tenant, type TenantOptions } from 'donky';
  import ivm, { type Reference } from 'donky/isolated-vm';
  const isolate: ivm.Isolate = new ivm.Isolate({ memoryLimit: 8 });
  export const global: Reference = isolate.createContextSync().global;
  const options: TenantOptions = { memoryMb: 64, globals: { twice: (n: number) => 2 * n } };
  using tenant = new Tenant(options);
  export const bytes: number = tenant.stats().memoryBytes;
  export const address = (error: unknown): bigint | undefined => (error instanceof DonkyError ? error.address : undefined);
  // @ts-expect-error
  new Tenant({ isolation: 'none' });`;

/** As docs/isolated-vm.md has it: a dependency asks for isolated-vm, and gets Donky. */
function assertOverrides(context, tarball) {
  const [library, project] = [newProject(context), newProject(context)];
  const manifest = { name: 'user', version: '1.0.0', dependencies: { 'isolated-vm': '^7.0.0' } };
  writeFileSync(join(library, 'package.json'), JSON.stringify(manifest));
  writeFileSync(
    join(library, 'index.js'),
    `const ivm = require('isolated-vm');
    console.log(new ivm.Isolate().createContextSync().evalClosureSync('return new $0.Reference(42).copySync()', [ivm]))`,
  );
  const user = join(library, run(library, 'npm', ['pack', '--silent']).trim());
  writeFileSync(
    join(project, 'package.json'),
    JSON.stringify({ dependencies: { user }, overrides: { 'isolated-vm': `file:${tarball}` } }),
  );
  run(project, 'npm', ['install', '--offline']);
  assert.equal(run(project, process.execPath, ['node_modules/user']), '42\n');
}

it("finds the armed engine's write to the key register, and none in the shipped one", () => {
  assert.deepEqual(unlistedKeyWrites(join(ROOT, 'out/donky-engine')), []);
  const found = unlistedKeyWrites(join(ROOT, 'out/donky-armed-engine'));
  assert.ok(found.includes('WRPKRU at write_key_register+6'), found.join());
  const inAddon = unlistedKeyWrites(join(ROOT, 'out/donky.node')).join();
  assert.match(inAddon, /WRFSBASE at donky_write_fs/);
});

it('packs, installs with no script, and runs on Node 20, 22, 24 and 26', (context) => {
  const project = newProject(context);
  // Other tests are using dist/, and some versions of npm would rebuild it whatever they are told.
  const source = join(project, 'source');
  const { scripts, ...manifest } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  assert.deepEqual(
    Object.keys(scripts).filter((name) => name.includes('install')),
    [],
  );
  assert.equal(manifest.dependencies, undefined);
  for (const path of manifest.files)
    cpSync(join(ROOT, path), join(source, path), { recursive: true });
  writeFileSync(join(source, 'package.json'), JSON.stringify(manifest));
  const [{ filename, files }] = JSON.parse(run(source, 'npm', ['pack', '--json']));
  assert.deepEqual(
    files.filter(({ path }) => /armed|exploit|\.gyp$/.test(path)),
    [],
  );
  run(project, 'npm', ['install', '--offline', '--ignore-scripts', join(source, filename)]);
  assert.ok(existsSync(join(project, 'node_modules/donky/dist/licences/v8/LICENSE')));
  assert.ok(existsSync(join(project, 'node_modules/donky/dist/licences/ada')));
  const exampleIn = (root) =>
    readdirSync(join(root, 'examples/bindings'), { recursive: true }).sort();
  assert.deepEqual(exampleIn(join(project, 'node_modules/donky')), exampleIn(ROOT));
  assert.ok(
    !readFileSync(join(project, 'node_modules/donky/dist/native/donky-engine')).includes(
      'write64 takes',
    ),
  );
  assert.ok(readFileSync(join(ROOT, 'out/donky-armed-engine')).includes('write64 takes'));

  writeFileSync(join(project, 'use.mjs'), USE);
  for (const version of [20, 22, 24, 26]) {
    const node = join(process.env.DONKY_TEST_NODES, `node${version}/bin/node`);
    for (const isolation of BACKENDS) {
      const env = { DONKY_ISOLATION: isolation, PATH: process.env.PATH };
      assert.match(
        run(project, node, ['use.mjs'], env),
        new RegExp(`^v${version}\\.\\S+ ${isolation} 42 true\n$`),
      );
      for (const scenario of ['signals', 'wasm', 'lateAddon', 'profiler', 'busyWorkers']) {
        assert.equal(
          run(ROOT, node, ['--expose-gc', 'node-addon/test/host-scenarios.mjs', scenario], env),
          'finished\n',
        );
      }
    }
  }
  assertOverrides(context, join(source, filename));
  assert.match(run(project, 'node_modules/.bin/donky', ['doctor']), /spaces: available/);

  for (const name of ['use.mts', 'use.cts']) writeFileSync(join(project, name), TYPED_USE);
  const flags = ['--strict', '--noEmit', '--module', 'node16', '--target', 'es2022'];
  run(project, join(ROOT, 'node_modules/.bin/tsc'), [...flags, 'use.mts', 'use.cts']);
});

it('installs from git, with V8 from the cache', SOAK_ONLY, (context) => {
  const project = newProject(context);
  // The working tree as it is now, committed or not.
  const repository = join(project, 'repository');
  mkdirSync(repository);
  const git = (...args) =>
    run(ROOT, 'git', [`--git-dir=${repository}`, `--work-tree=${ROOT}`, ...args]);
  run(repository, 'git', ['init', '--quiet', '--bare']);
  git('add', '--all');
  git(
    '-c',
    'user.name=Test',
    '-c',
    'user.email=test@example.invalid',
    'commit',
    '--no-gpg-sign',
    '--message=Test',
  );
  run(project, 'npm', ['install', `git+file://${repository}`]);
  writeFileSync(join(project, 'use.mjs'), USE);
  assert.match(run(project, process.execPath, ['use.mjs']), / 42 true\n$/);
});
