// `npm run v8 -- update`, against a mirror whose Chromium has a V8 of a few lines.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { it } from 'node:test';
import { MockDebian, NEEDS_APT, digest } from '../test/mock-debian.mjs';
import { PARTS } from './source.mjs';

const lines = (words) => `${words.replaceAll(' ', '\n')}\n`;
const HEAP = 'a b c d e f g h';
const FLAGS = '1 2 3 theirs 5 6 7';
const TREE = 'donky/out/v8-update/v8';

/** Chromium N has V8 N.1.2.3, from day N of January, unless `v8` says otherwise. */
function chromium(debian, n, { heap = HEAP, flags = FLAGS, v8 = n, icu = 78, ...options } = {}) {
  const { revision = '1', debianPatch = 'fix.patch' } = options;
  const fields = { MAJOR_VERSION: v8, MINOR_VERSION: 1, BUILD_NUMBER: 2, PATCH_LEVEL: 3 };
  const source = {
    ...Object.fromEntries([...PARTS, 'tools/gn'].map((part) => [`${part}/README`, 'upstream\n'])),
    DEPS: `vars = {\n  'v8_revision': '${digest(`${n}`, 'sha1')}',\n}\n`,
    'build/config/flags': lines(flags),
    'third_party/icu/source/common/unicode/uvernum.h': `#define U_ICU_VERSION_MAJOR_NUM ${icu}\n`,
    'v8/heap.cc': lines(heap),
    'v8/include/v8-version.h': Object.entries(fields)
      .map(([name, value]) => `#define V8_${name} ${value}\n`)
      .join(''),
  };
  const inside = Object.entries(source).map(([path, text]) => [`chromium-${n}.0/${path}`, text]);
  const date = `2020-01-${String(n).padStart(2, '0')}`;
  const fix = '--- a/build/README\n+++ b/build/README\n@@ -1 +1 @@\n-upstream\n+Debian\n';
  const files = {
    [`chromium_${n}.0.orig-pre-gen.tar.xz`]: 'unused',
    [`chromium_${n}.0.orig.tar.xz`]: debian.tarball(Object.fromEntries(inside), date),
    [`chromium_${n}.0-${revision}.debian.tar.xz`]: debian.tarball({
      [`debian/patches/${debianPatch}`]: fix,
    }),
  };
  const spec = `chromium=${n}.0-${revision}`;
  const [, orig, patches] = Object.keys(files);
  const deps = (release) => `# A comment.
vars = {
  "v8_version": "${v8}.1.2.3",
  "v8_date": "${date}",
  "chromium_package": "${spec}",
  "chromium_release": "${release}",
  "chromium_source_file": "${orig}",
  "chromium_source_sha256": "${digest(files[orig])}",
  "chromium_debian_file": "${patches}",
  "chromium_debian_sha256": "${digest(files[patches])}",
  "icu_package": "icu=78.3-2",
  "apt_build": "patch"
}
deps = { "third_party/v8": "v8/v8.git@${digest(`${n}`, 'sha1')}" }
`;
  return { spec, files, deps };
}

/** A checkout that pins Chromium 8, with two patches. */
function checkout(context) {
  const debian = new MockDebian(context);
  const pinned = chromium(debian, 8);
  const blob = (words) => digest(`blob ${lines(words).length}\0${lines(words)}`, 'sha1');
  const head = (subject) => `From: A <a@example.invalid>\nSubject: ${subject}\n\nIts reason.\n\n`;
  debian.write(
    {
      DEPS: pinned.deps('trixie'),
      'build/v8/debian-patches': 'fix.patch\n',
      'build/v8/system-llvm.patch': `Why.\n\n--- a/build/config/flags\n+++ b/build/config/flags
@@ -3,3 +3,3 @@\n 3\n-theirs\n+ours\n 5\n`,
      'v8-patches/.patches': '0001-Hook.patch\n0002-Add.patch\n',
      'v8-patches/0001-Hook.patch': `${head('Hook')}diff --git a/heap.cc b/heap.cc
index ${blob(HEAP)}..${blob('a b c hooked e f g h')} 100644
--- a/heap.cc\n+++ b/heap.cc\n@@ -1,7 +1,7 @@\n a\n b\n c\n-d\n+hooked\n e\n f\n g\n`,
      'v8-patches/0002-Add.patch': `${head('Add')}diff --git a/new.cc b/new.cc
new file mode 100644\n--- /dev/null\n+++ b/new.cc\n@@ -0,0 +1 @@\n+new\n`,
    },
    'donky',
  );
  const v8 = (...args) => debian.node('build/v8/patches.mjs', ...args);
  const state = () =>
    [
      'DEPS',
      'build/v8/system-llvm.patch',
      ...readdirSync(debian.path('donky/v8-patches')).map((name) => `v8-patches/${name}`),
    ].map((path) => [path, debian.read(`donky/${path}`)]);
  return {
    debian,
    pinned,
    serve(suite, n, options) {
      const release = chromium(debian, n, options);
      debian.serve(suite, release.spec, release.files);
      return release;
    },
    git: (...args) =>
      execFileSync('git', ['-c', 'core.editor=true', ...args], {
        cwd: debian.path(TREE),
        stdio: 'pipe',
      }),
    async assertUnchanged(ok, message) {
      const before = state();
      const result = await v8('update');
      assert.match(result.stderr, message);
      assert.equal(result.ok, ok);
      assert.deepEqual(state(), before);
    },
    /** Updates, and checks DEPS and what the new patches make of the new source. */
    async assertMoves(deps, heap, flags = '1 2 3 ours 5 6 7') {
      const { ok, stderr } = await v8('update');
      assert.ok(ok, stderr);
      assert.equal(debian.read('donky/DEPS'), deps);
      assert.ok(!existsSync(debian.path(TREE)));
      const applied = await v8('apply', debian.path('tree'));
      assert.ok(applied.ok, applied.stderr);
      assert.equal(debian.read('tree/heap.cc'), lines(heap));
      assert.equal(debian.read('tree/new.cc'), 'new\n');
      assert.equal(debian.read('tree/build/config/flags'), lines(flags));
      assert.match(debian.read('donky/build/v8/system-llvm.patch'), /^Why\.\n\ndiff /);
      return stderr;
    },
  };
}

it('takes the newest of all four suites, without the pinned source', NEEDS_APT, async (context) => {
  const { serve, assertMoves, assertUnchanged } = checkout(context);
  serve('trixie-security', 9);
  const newest = serve('bookworm-security', 10, { heap: `${HEAP} i`, icu: 79 });
  serve('trixie', 7);
  const said = await assertMoves(newest.deps('bookworm'), 'a b c hooked e f g h i');
  assert.match(said, /this V8 has ICU 79/);
  await assertUnchanged(true, /V8 10\.1\.2\.3 is the newest/);
});

it('stays for a new revision of the package, or the same V8', NEEDS_APT, async (context) => {
  const { debian, serve, assertUnchanged } = checkout(context);
  serve('trixie-security', 8, { revision: '2' });
  await assertUnchanged(true, /V8 8\.1\.2\.3 is the newest/);
  assert.ok(!existsSync(debian.path('cache')), 'it downloaded a tarball');
  serve('trixie-security', 9, { v8: 8 });
  await assertUnchanged(true, /V8 8\.1\.2\.3 is the newest/);
});

it('merges three ways, with the pinned source from the archive', NEEDS_APT, async (context) => {
  const { debian, pinned, serve, assertMoves, assertUnchanged } = checkout(context);
  const newest = serve('trixie', 9, { heap: 'a B c d e F g h' });
  await assertUnchanged(false, /could not get .*DONKY_DEBIAN_SNAPSHOT/);
  debian.archive(pinned.spec, pinned.files);
  const said = await assertMoves(newest.deps('trixie'), 'a B c hooked e F g h');
  assert.doesNotMatch(said, /ICU|dropped/);
});

it('stops at each conflict, and goes on when it is resolved', NEEDS_APT, async (context) => {
  const { debian, serve, git, assertMoves, assertUnchanged } = checkout(context);
  serve('trixie', 8);
  const changes = { heap: 'a b c D e f g h', flags: '1 2 3 THEIRS 5 6 7' };
  const newest = serve('trixie-security', 9, changes);
  await assertUnchanged(false, /conflicts.*cd \S+out\/v8-update\/v8\n.*git rebase --continue/s);
  debian.write({ 'build/config/flags': lines('1 2 3 OURS 5 6 7') }, TREE);
  git('add', '-u');
  assert.throws(() => git('rebase', '--continue'), /could not apply \S+ Hook/);
  await assertUnchanged(false, /conflicts/);
  debian.write({ 'heap.cc': lines('a b c HOOKED e f g h') }, TREE);
  git('add', '-u');
  git('rebase', '--continue');

  debian.write({ 'new.cc': 'forgotten\n' }, TREE);
  await assertUnchanged(false, /changes that are not committed/);
  git('checkout', 'new.cc');
  const list = debian.read('donky/v8-patches/.patches');
  debian.write({ 'donky/v8-patches/.patches': '0001-Hook.patch\n' });
  await assertUnchanged(false, /have changed since this update began/);
  debian.write({ 'donky/v8-patches/.patches': list });
  // The work is not lost to a release that comes meanwhile.
  serve('trixie-security', 10);
  await assertMoves(newest.deps('trixie'), 'a b c HOOKED e f g h', '1 2 3 OURS 5 6 7');
});

it('exports no rebase that was given up, and names a skipped patch', NEEDS_APT, async (context) => {
  const { debian, serve, git, assertMoves, assertUnchanged } = checkout(context);
  serve('trixie', 8);
  const newest = serve('trixie', 9, { heap: 'a b c D e f g h' });
  await assertUnchanged(false, /conflicts/);
  git('rebase', '--abort');
  await assertUnchanged(false, /Was the rebase given up\?/);
  rmSync(debian.path('donky/out/v8-update'), { recursive: true });
  await assertUnchanged(false, /conflicts/);
  git('rebase', '--skip');
  const said = await assertMoves(newest.deps('trixie'), 'a b c D e f g h');
  assert.match(said, /dropped the patch "Hook"/);
  assert.equal(debian.read('donky/v8-patches/.patches'), '0001-Add.patch\n');
});

it('changes nothing when a list or a file is wrong or missing', NEEDS_APT, async (context) => {
  const { debian, serve, assertUnchanged } = checkout(context);
  serve('trixie', 9, { debianPatch: 'renamed.patch' });
  await assertUnchanged(false, /debian-patches lists fix\.patch, which \S+ lacks/);
  serve('trixie', 10);
  debian.acceptUnsigned(false);
  await assertUnchanged(false, /is not signed.*could not read the suite bookworm /s);
  debian.acceptUnsigned(true);
  debian.write({ 'mirror/pool/chromium_10.0.orig.tar.xz': 'forged' });
  await assertUnchanged(false, /Failed to fetch \S+chromium_10\.0\.orig\.tar\.xz/);
  rmSync(debian.path('mirror/dists/trixie-security'), { recursive: true });
  await assertUnchanged(false, /could not read the suite trixie-security/);
});
