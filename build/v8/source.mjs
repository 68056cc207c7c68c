// V8's source tree: taking it out of Debian's Chromium, and patching it.
import { spawnSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { download } from '../lib/apt.mjs';
import { ROOT, pin } from '../lib/deps.mjs';
import { capture, run, say } from '../lib/shell.mjs';

/** The commit below the patch stack. */
export const BASE_TAG = 'donky-base';
/** Where a tree from Debian has GN's source. A depot_tools checkout has the program instead. */
export const GN_SOURCE = 'tools/gn';
export const STACK = join(ROOT, 'v8-patches');
/** It only makes V8 build, so its commit is the one with the tag. */
export const LLVM_PATCH = join(ROOT, 'build/v8/system-llvm.patch');
export const LLVM_SUBJECT = "Build with the system's LLVM";

// Chromium has these beside V8, and V8 on its own has them inside.
export const PARTS = [
  'build',
  'tools/clang',
  ...['abseil-cpp', 'googletest', 'icu', 'jinja2', 'markupsafe', 'simdutf'].map(
    (name) => `third_party/${name}`,
  ),
  // V8 has its own build files for these.
  ...['dragonbox', 'fast_float', 'fp16', 'highway'].map((name) => `third_party/${name}/src`),
];

/**
 * The entries of a list with one on each line, and comments.
 * @param {string} path
 */
export function readList(path) {
  return readFileSync(path, 'utf8')
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line !== '' && !line.startsWith('#'));
}

export function stackFiles() {
  return readList(join(STACK, '.patches')).map((name) => join(STACK, name));
}

/**
 * @param {string} cwd
 * @param {string[]} args
 */
export function git(cwd, ...args) {
  const settings = [
    'user.name=Donky',
    'user.email=donky@example.invalid',
    'commit.gpgsign=false',
    'gc.auto=0',
    'init.defaultBranch=main',
  ];
  return capture('git', [...settings.flatMap((setting) => ['-c', setting]), ...args], { cwd });
}

/**
 * @param {string} cwd
 * @param {string} text
 */
function patch(cwd, text) {
  run('patch', ['-p1', '--silent', '--force', '--no-backup-if-mismatch'], {
    cwd,
    input: text,
    stdio: ['pipe', 2, 2],
  });
}

/**
 * Makes `tree` a git repository with what a depot_tools checkout has.
 * @param {string} tree an empty folder
 * @param {Record<string, string>} pins to use in place of those in DEPS
 * @returns {Promise<{ version: string, date: string, revision: string }>} of the V8 that it had
 */
export async function unpackDebianSource(tree, pins = {}) {
  const lookUp = (/** @type {string} */ name) => pins[name] ?? pin(name);
  const [source = '', debian = ''] = await download(
    'deb-src',
    'chromium',
    ['chromium_source', 'chromium_debian'],
    lookUp('chromium_release'),
    lookUp,
  );
  say("unpacking V8's source, which takes about a minute");
  const chromium = join(tree, '.chromium');
  mkdirSync(chromium);
  const top = basename(source).replace('_', '-').replace('.orig.tar.xz', '');
  const members = ['DEPS', 'v8', 'tools/gn', ...PARTS].map((part) => `${top}/${part}`);
  run('tar', [
    '-xf',
    source,
    '-I',
    'xz -T0',
    '-C',
    chromium,
    '--strip-components=1',
    '--no-same-owner',
    ...members,
  ]);
  const release = describeV8(chromium);
  run('tar', ['-xf', debian, '-C', chromium, 'debian/patches']);
  for (const name of readList(join(ROOT, 'build/v8/debian-patches'))) {
    const file = join(chromium, 'debian/patches', name);
    if (!existsSync(file)) {
      throw new Error(`build/v8/debian-patches lists ${name}, which ${basename(debian)} lacks`);
    }
    patch(chromium, readFileSync(file, 'utf8'));
  }
  cpSync(join(chromium, 'v8'), tree, { recursive: true, verbatimSymlinks: true });
  for (const part of PARTS) {
    rmSync(join(tree, part), { recursive: true, force: true });
    mkdirSync(dirname(join(tree, part)), { recursive: true });
    renameSync(join(chromium, part), join(tree, part));
  }
  renameSync(join(chromium, 'tools/gn'), join(tree, GN_SOURCE));
  rmSync(chromium, { recursive: true });
  writeFileSync(join(tree, 'build/config/gclient_args.gni'), '');
  git(tree, 'init', '--quiet');
  writeFileSync(
    join(tree, '.gitignore'),
    ['/buildtools', '/out', GN_SOURCE, '*.pyc', ''].join('\n'),
  );
  git(tree, 'add', '--all');
  git(tree, 'commit', '--quiet', '--message', `V8 ${release.version}, from Debian`);
  return release;
}

/** @param {string} chromium as its tarball has it */
function describeV8(chromium) {
  const deps = readFileSync(join(chromium, 'DEPS'), 'utf8');
  const revision = /'v8_revision': '([0-9a-f]{40})'/.exec(deps)?.[1];
  if (!revision) throw new Error("Chromium's DEPS has no v8_revision");
  const { mtime } = statSync(join(chromium, 'v8/include/v8-version.h'));
  const version = versionOf(join(chromium, 'v8'));
  return { version, date: mtime.toISOString().slice(0, 10), revision };
}

/** @param {string} tree */
function versionOf(tree) {
  const header = join(tree, 'include/v8-version.h');
  if (!existsSync(header)) throw new Error(`${tree} is not a checkout of V8`);
  const fields = readFileSync(header, 'utf8').matchAll(
    /^#define V8_(?:M\w+_VERSION|BUILD_NUMBER|PATCH_LEVEL) (\d+)/gm,
  );
  return [...fields].map((match) => match[1]).join('.');
}

/**
 * Applies the stack as commits, unless that has been done.
 * @param {string} tree
 * @param {string} [older] a tree with the stack on an older V8, to merge against
 */
export function applyStack(tree, older) {
  const version = versionOf(tree);
  if (version !== pin('v8_version')) {
    throw new Error(`${tree} has V8 ${version}, and DEPS pins ${pin('v8_version')}`);
  }
  if (spawnSync('git', ['rev-parse', '--verify', BASE_TAG], { cwd: tree }).status === 0) {
    if (existsSync(join(tree, '.git/rebase-apply'))) {
      throw new Error(`a patch is half applied in ${tree}; finish with 'git am --continue'`);
    }
    return;
  }
  commitStack(tree, older);
}

/**
 * @param {string} tree with no patch of ours
 * @param {string} [older] as for applyStack()
 */
export function commitStack(tree, older) {
  say(`applying v8-patches/ to ${tree}`);
  patch(tree, readFileSync(LLVM_PATCH, 'utf8'));
  git(tree, 'commit', '--quiet', '--all', '--message', LLVM_SUBJECT);
  git(tree, 'tag', BASE_TAG);
  if (older) git(tree, 'fetch', '--quiet', '--no-tags', older, 'HEAD');
  git(tree, 'am', '--3way', ...stackFiles());
}
