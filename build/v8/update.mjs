// `npm run v8 -- update`: moves DEPS and the patches to the newest V8 that Debian serves.
//
// The work is done in a tree under out/, and the checkout is written only at the very end. After a
// conflict the tree stays, with a record of the new pins, and the same command goes on from there.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installTools } from '../lib/apt.mjs';
import { hashOf } from '../lib/cache.mjs';
import { ROOT, pin, withPins } from '../lib/deps.mjs';
import { say } from '../lib/shell.mjs';
import { exportStack } from './export.mjs';
import { isNewer, newestChromium } from './newest.mjs';
import {
  BASE_TAG,
  LLVM_PATCH,
  LLVM_SUBJECT,
  applyStack,
  commitStack,
  git,
  stackFiles,
  unpackDebianSource,
} from './source.mjs';

const WORK = join(ROOT, 'out/v8-update');
const TREE = join(WORK, 'v8');
const RECORD = join(WORK, 'update.json');
/** The new V8, before any patch of ours. */
const UPSTREAM_TAG = 'upstream';

const START_AGAIN = `To start again, delete ${WORK}.`;
const CONFLICT = `a patch conflicts with the new V8. DEPS and the patches are unchanged. To go on:

  cd ${TREE}
  git status                          # names the files; resolve their conflicts
  git add -u && git rebase --continue # or git rebase --skip, if V8 no longer needs the patch

When the rebase has finished, run 'npm run v8 -- update' again. ${START_AGAIN}`;

/**
 * @typedef {object} Update
 * @property {string} start a hash of the pin and the patches that it started from
 * @property {Record<string, string>} pins the new variables of DEPS
 * @property {string} revision V8's commit
 * @property {string[]} merged the subjects of the commits that went into a rebase
 */

function startingPoint() {
  const patches = [LLVM_PATCH, ...stackFiles()].map((file) => readFileSync(file, 'utf8'));
  return hashOf([pin('chromium_package'), patches]);
}

/** @param {string} spec as chromium=VERSION-REVISION */
function upstreamVersion(spec) {
  return spec.replace(/^.*=|-[^-]*$/g, '');
}

/**
 * The subjects of a range of commits, the oldest first.
 * @param {string} range
 */
function subjects(range) {
  return git(TREE, 'log', '--reverse', '--format=%s', range).split('\n').slice(0, -1);
}

/** Fetches our commits on the pinned V8 as the branch `pinned`, and returns the commit below them. */
async function fetchPinnedStack() {
  const old = join(WORK, 'old');
  mkdirSync(old);
  await unpackDebianSource(old);
  applyStack(old);
  git(TREE, 'fetch', '--quiet', '--no-tags', old, 'HEAD:pinned');
  rmSync(old, { recursive: true });
  return git(TREE, 'rev-list', '--max-parents=0', 'pinned').trim();
}

/**
 * Makes the new tree, and puts the patches on it as far as they go.
 * @returns {Promise<Update | undefined>} undefined if there is no newer V8
 */
async function begin() {
  const chromium = newestChromium();
  const spec = chromium.chromium_package ?? '';
  if (!isNewer(upstreamVersion(spec), upstreamVersion(pin('chromium_package')))) return undefined;
  mkdirSync(TREE, { recursive: true });
  const { version, date, revision } = await unpackDebianSource(TREE, chromium);
  if (!isNewer(version, pin('v8_version'))) return undefined;
  git(TREE, 'tag', UPSTREAM_TAG);
  const pins = { ...chromium, v8_version: version, v8_date: date };
  const update = { start: startingPoint(), pins, revision, merged: [] };
  try {
    commitStack(TREE);
    return update;
  } catch {
    // Only a merge needs the pinned source, which Debian may have withdrawn by now.
    say(`the patches do not apply to V8 ${version} as they are, so they will be merged`);
  }
  rmSync(join(TREE, '.git/rebase-apply'), { recursive: true, force: true });
  git(TREE, 'reset', '--quiet', '--hard', UPSTREAM_TAG);
  git(TREE, 'clean', '--quiet', '--force');
  const base = await fetchPinnedStack();
  const merged = subjects(`${base}..pinned`);
  // For whoever finishes the rebase. Exported patches have no author.
  git(TREE, 'config', 'user.name', 'Donky');
  git(TREE, 'config', 'user.email', 'donky@example.invalid');
  try {
    git(TREE, 'rebase', '--quiet', '--onto', UPSTREAM_TAG, base, 'pinned');
  } catch (error) {
    if (!isRebasing()) throw error;
  }
  return { ...update, merged };
}

function isRebasing() {
  return existsSync(join(TREE, '.git/rebase-merge'));
}

/** Returns the new text of system-llvm.patch, whose commit is the first above upstream's. */
function mergedLlvmPatch() {
  const range = `${UPSTREAM_TAG}..HEAD`;
  if (subjects(range)[0] !== LLVM_SUBJECT) {
    throw new Error(`the first commit in ${TREE} above the tag ${UPSTREAM_TAG} must be \
"${LLVM_SUBJECT}". Was the rebase given up? ${START_AGAIN}`);
  }
  const [first = ''] = git(TREE, 'rev-list', '--reverse', range).split('\n');
  git(TREE, 'tag', '--force', BASE_TAG, first);
  const [reason] = readFileSync(LLVM_PATCH, 'utf8').split(/^(?:diff --git|---) /m);
  return reason + git(TREE, 'diff-tree', '--patch', '--unified=2', UPSTREAM_TAG, BASE_TAG);
}

/** ICU's data must be of the same major version as its code. */
function checkIcu() {
  const header = readFileSync(
    join(TREE, 'third_party/icu/source/common/unicode/uvernum.h'),
    'utf8',
  );
  const major = /^#define U_ICU_VERSION_MAJOR_NUM (\d+)/m.exec(header)?.[1];
  if (!pin('icu_package').startsWith(`icu=${major}.`)) {
    say(`this V8 has ICU ${major}. Before you build, pin ICU ${major}'s source in DEPS, and rename \
the symbols in engine/icu-data.S and engine/time-zone.cc`);
  }
}

/** @param {Update} update */
function finish({ start, pins, revision, merged }) {
  if (start !== startingPoint()) {
    throw new Error(`DEPS or the patches have changed since this update began. ${START_AGAIN}`);
  }
  if (isRebasing()) throw new Error(CONFLICT);
  if (git(TREE, 'status', '--porcelain', '--untracked-files=no') !== '') {
    throw new Error(`${TREE} has changes that are not committed. ${START_AGAIN}`);
  }
  const llvmPatch = mergedLlvmPatch();
  const deps = withPins(pins).replace(/(?<=\/v8\.git@)[0-9a-f]{40}/, revision);
  const kept = subjects(`${UPSTREAM_TAG}..HEAD`);
  checkIcu();
  exportStack(TREE);
  writeFileSync(LLVM_PATCH, llvmPatch);
  writeFileSync(join(ROOT, 'DEPS'), deps);
  for (const subject of merged) if (!kept.includes(subject)) say(`dropped the patch "${subject}"`);
  say(`moved from V8 ${pin('v8_version')} to ${pins.v8_version}. 'npm test' builds and tests it.`);
}

export async function updateV8() {
  installTools(['build']);
  const clear = () => rmSync(WORK, { recursive: true, force: true });
  if (!existsSync(RECORD)) {
    clear();
    try {
      const update = await begin();
      if (!update) return say(`V8 ${pin('v8_version')} is the newest that Debian serves`);
      writeFileSync(RECORD, JSON.stringify(update));
    } finally {
      if (!existsSync(RECORD)) clear();
    }
  }
  finish(/** @type {Update} */ (JSON.parse(readFileSync(RECORD, 'utf8'))));
  clear();
}
