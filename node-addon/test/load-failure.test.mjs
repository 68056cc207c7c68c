// When the package cannot load one of its native files, the error names the real cause.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { buildSync } from 'esbuild';
import { PATIENT, ROOT, temporaryFolder } from './support.mjs';

const USE = `try {
    const { Domain, Tenant } = require('donky');
    const [isolation = 'spaces', image] = process.argv.slice(2);
    if (image) new Domain(image, { isolation }).dispose();
    else new Tenant({ isolation }).evalSync('1');
    console.log('it ran');
  } catch (error) { console.log(error.code, error.message) }`;

/** A project with a copy of the package. Its engine is a link, because that is large. */
function install(context) {
  const cwd = temporaryFolder(context);
  const dist = join(cwd, 'node_modules/donky/dist');
  const native = (name = '') => join(dist, 'native', name);
  const filter = (path) => !/\/(sdk|licences|donky-engine)$/.test(path);
  cpSync(join(ROOT, 'dist'), dist, { recursive: true, filter });
  cpSync(join(ROOT, 'package.json'), join(dist, '../package.json'));
  symlinkSync(join(ROOT, 'dist/native/donky-engine'), native('donky-engine'));
  writeFileSync(join(cwd, 'use.cjs'), USE);
  const run = (program, ...args) => {
    const result = spawnSync(program, args, { cwd, encoding: 'utf8', timeout: PATIENT });
    return result.stdout + result.stderr;
  };
  return { cwd, native, run, node: (...args) => run(process.execPath, ...args) };
}

function assertCause(output, cause) {
  assert.match(output, /^ERR_DONKY_UNSUPPORTED .*\n$/);
  assert.match(output, cause);
}

it('names a bundler, and the cure works', (context) => {
  const { cwd, node } = install(context);
  const bundle = (outfile, options) => {
    const common = { absWorkingDir: cwd, bundle: true, platform: 'node', logLevel: 'error' };
    buildSync({ entryPoints: ['use.cjs'], outfile, ...common, ...options });
    return node(outfile);
  };
  const cause = /a bundler has moved .*--external:donky/;
  const js = `import { createRequire } from 'node:module';
    const require = createRequire(import.meta.url);`;
  assertCause(bundle('out/a.cjs'), cause);
  assertCause(bundle('out/a.mjs', { format: 'esm' }), cause);
  assertCause(bundle('out/a.mjs', { format: 'esm', banner: { js } }), cause);
  assert.equal(bundle('out/a.cjs', { external: ['donky'] }), 'it ran\n');
});

it('names a file that is missing, and blames no bundler', (context) => {
  const { native, node } = install(context);
  for (const name of ['donky-engine', 'donky-space', 'donky.node']) {
    rmSync(native(name));
    assertCause(node('use.cjs'), new RegExp(`/dist/native/${name} is missing`));
  }
});

it('names a helper that has lost its execute permission', (context) => {
  const { native, node } = install(context);
  for (const name of ['donky.node', 'donky-key-probe']) chmodSync(native(name), 0o644);
  assert.equal(node('use.cjs'), 'it ran\n');
  chmodSync(native('donky-space'), 0o644);
  assertCause(node('use.cjs'), /donky-space has lost its execute permission.*chmod \+x/);
});

const UNSHARE = ['--map-root-user', '--mount'];
const skip = spawnSync('unshare', [...UNSHARE, 'true']).status !== 0 && 'it takes user namespaces';

it('names a noexec mount, for the addon, the helper and an image', { skip }, (context) => {
  const { native, run } = install(context);
  const mount = 'mount --bind "$1" "$1" && mount -o remount,bind,$0 "$1" && shift && exec "$@"';
  const image = join(ROOT, 'out/donky-domain-image');
  const engine = join(ROOT, 'dist/native/donky-engine');
  for (const [point, file, ...args] of [
    [native(), 'donky.node'],
    [native('donky-space'), 'donky-space'],
    [engine, 'donky-engine', 'spaces'],
    [engine, 'donky-engine', 'pages'],
    [image, 'donky-domain-image', 'spaces', image],
  ]) {
    const command = [point, process.execPath, 'use.cjs', ...args];
    const mounted = (option) => run('unshare', ...UNSHARE, 'sh', '-c', mount, option, ...command);
    assert.equal(mounted('exec'), 'it ran\n');
    assertCause(mounted('noexec'), new RegExp(`/${file} is on /.+, which is mounted noexec`));
  }
});

it("names the platform or the C library, by Node's account of them", (context) => {
  const { cwd, native, node } = install(context);
  const pretending = (code) => {
    writeFileSync(join(cwd, 'pretend.cjs'), code);
    return node('--require=./pretend.cjs', 'use.cjs');
  };
  const on = (name, value) => `Object.defineProperty(process, '${name}', { value: '${value}' })`;
  assertCause(
    pretending(on('platform', 'darwin')),
    /needs Linux on x86-64 or riscv64, .* darwin on x64/,
  );
  assertCause(pretending(on('arch', 'arm64')), /this is linux on arm64/);

  const forRiscv = readFileSync(native('donky.node'));
  forRiscv.writeUInt16LE(243, 18);
  writeFileSync(native('donky.node'), forRiscv);
  assertCause(node('use.cjs'), /the package was built for riscv64, and this is x64/);

  writeFileSync(native('donky.node'), 'damaged');
  const glibc = (version) =>
    `process.report.getReport = () => ({ header: { glibcVersionRuntime: ${version} } })`;
  assertCause(pretending(glibc(undefined)), /needs glibc 2\.34 or later, .*musl/);
  assertCause(pretending(glibc("'2.4'")), /needs glibc 2\.34 or later, and this system has 2\.4$/m);
  assertCause(pretending(glibc("'2.34'")), /did not load: \S+donky\.node: file too short/);
});

it("passes on Node's own refusal of addons", (context) => {
  const output = install(context).node('--no-addons', 'use.cjs');
  assertCause(output, /did not load: Cannot load native addon because loading addons is disabled/);
});
