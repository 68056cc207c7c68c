// Which files a program can import: under `donky run`, in a site, and through `npmResolver`.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs, { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { it } from 'node:test';
import { npmResolver } from '../../dist/index.js';
import { serve, site, writeFiles } from './serving.mjs';
import { PATIENT, ROOT, onOneBackend, runNode, temporaryFolder } from './support.mjs';

const CLI = join(ROOT, 'dist/cli/main.js');
const SECRET = { key: 'SECRET' };

function link(folder, links) {
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    symlinkSync(target, join(folder, name));
  }
  return folder;
}

/** An expression that gives, for each specifier, its default export or its error's message. */
const trying = (specifiers) => `await Promise.all(${JSON.stringify(specifiers)}.map((specifier) =>
  import(specifier).then((module) => module.default, (error) => error.message.replace(specifier, '…'))))`;

/** A project with secrets, and in `uploads` all the ways to them that its author could think of. */
function hostileProject(context) {
  const project = writeFiles(temporaryFolder(context), {
    'service-account.json': SECRET,
    '.env': 'SECRET=1',
    'broken/package.json': 'SECRET',
    'uploads-old/a.json': SECRET,
    'other/node_modules/a/index.json': SECRET,
    'node_modules/.package-lock.json': SECRET,
    'node_modules/.cache/a.json': SECRET,
    'uploads/node_modules/main/package.json': { main: '../../../service-account.json' },
    'uploads/node_modules/browser/package.json': {
      browser: { './index.js': '../../../service-account.json' },
    },
    'uploads/node_modules/browser/index.js': '',
    'uploads/node_modules/exports/package.json': { exports: './link.json' },
    'uploads/mine.json': '"mine"',
  });
  link(project, {
    'uploads/link.json': '../service-account.json',
    'uploads/manifest.json': '../package.json',
    'uploads/up': '..',
    'uploads/quote/package.json': '../../.env',
    'uploads/node_modules/exports/link.json': '../../../service-account.json',
    'uploads/node_modules/linked': '../..',
    'node_modules/project': '..',
    'uploads/detour.json': '../other/../uploads/mine.json',
    'back.json': 'uploads/mine.json',
  });
  const absolute = join(project, 'service-account.json');
  const specifiers = [
    ...['../service-account.json', '../service-account', '../none.json', '../package.json'],
    ...['..', '../broken', '../broken/a.js', '../uploads-old/a.json', '../back.json'],
    ...['/service-account.json', 'file:///service-account.json', absolute, `file://${absolute}`],
    ...['./link.json', './manifest.json', './up/service-account.json', './quote'],
    ...['..\\service-account.json', './%2e%2e/service-account.json', '../service-account.json?a'],
    ...['main', 'browser', 'linked/service-account.json', 'project/service-account.json'],
    ...['../node_modules/.package-lock.json', '../node_modules/.cache/a.json'],
    ...['../node_modules/../service-account.json', '../other/node_modules/a/index.json'],
    ...['#account', '#invalid', '#conditions', '#none', 'app', 'app/none', 'exports'],
  ];
  writeFiles(project, {
    'package.json': {
      name: 'app',
      token: 'SECRET',
      main: 'service-account.json',
      exports: './service-account.json',
      imports: {
        '#account': './service-account.json',
        '#invalid': '../SECRET.json',
        '#conditions': { SECRET: './a.js' },
      },
    },
  });
  return { project, specifiers };
}

/** It comes from the program's own package.json, and is the same for any target that is missing. */
const OWN_EXPORTS =
  /: Package path \. is exported from package \S+\/exports, but no valid target .*/;

/** These come from the specifier, and from links of the program's own. */
const OWN_REASONS = /: (?:that is outside the folder|a link on the way is broken) ?.*/;

/** No answer says anything of what is outside. */
function assertAllMissing(answers, specifiers, referrer) {
  assert.deepEqual(
    Object.fromEntries(
      specifiers.map((specifier, i) => [
        specifier,
        String(answers[i]).replace(OWN_EXPORTS, '').replace(OWN_REASONS, ''),
      ]),
    ),
    Object.fromEntries(
      specifiers.map((each) => [each, `Cannot find module '…' from '${referrer}'`]),
    ),
  );
}

function run(cwd, ...args) {
  const { status, stdout, stderr } = runNode([CLI, 'run', `--timeout-ms=${PATIENT}`, ...args], {
    cwd,
  });
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

const printing = (specifiers) => `console.log(JSON.stringify(${trying(specifiers)}))`;

it('lets a program import nothing of the project around it', (context) => {
  const { project, specifiers } = hostileProject(context);
  writeFiles(project, { 'uploads/u.js': printing(['./detour.json', ...specifiers]) });
  const [mine, ...answers] = run(project, 'uploads/u.js');
  assert.equal(mine, 'mine');
  assertAllMissing(answers, specifiers, 'uploads/u.js');
  assert.deepEqual(run(project, '--root=.', 'uploads/u.js')[1], SECRET);
  for (const name of [
    'service-account.json',
    '.env',
    'broken',
    'uploads-old',
    'other',
    'back.json',
  ]) {
    rmSync(join(project, name), { recursive: true });
  }
  assert.deepEqual(run(project, 'uploads/u.js'), [mine, ...answers]);
});

it('confines require() too, and says how to widen the scope', (context) => {
  const { project } = hostileProject(context);
  writeFiles(project, { 'uploads/u.cjs': 'console.log(require("../service-account.json"))' });
  const { status, stdout, stderr } = runNode([CLI, 'run', 'uploads/u.cjs'], { cwd: project });
  assert.deepEqual([status, stdout], [1, '']);
  assert.match(stderr, /Cannot find module '..\/service-account.json'.*unless --root/s);
});

it('gives a program from a pipe its packages, and no folder', (context) => {
  const cwd = writeFiles(temporaryFolder(context), {
    'service-account.json': SECRET,
    'node_modules/a/index.json': '"a"',
    'u.js': printing(['a', './service-account.json']),
  });
  const command = ['-c', 'cat u.js | "$@"', 'sh', process.execPath, CLI, 'run', '/dev/stdin'];
  const { stdout } = spawnSync('sh', command, { cwd, encoding: 'utf8', timeout: PATIENT });
  const [found, missing] = JSON.parse(stdout);
  assert.equal(found, 'a');
  assertAllMissing([missing], ['./service-account.json'], 'stdin');
});

it("lets src/app/main.js use its project's packages, npm's and pnpm's", (context) => {
  const store = 'node_modules/.pnpm';
  const project = writeFiles(temporaryFolder(context), {
    'package.json': { type: 'module', imports: { '#own': './src/app/lib/own.js' } },
    'src/app/main.js': printing(['flat', '@scope/a', 'near', '#own', './this.js', 'flat/no']),
    'src/app/lib/own.js': 'export default "own"',
    // It is an ES module only by the project's package.json.
    'src/app/this.js': 'globalThis.kind = typeof module',
    'src/node_modules/near.js': 'export default "near"',
    'node_modules/flat/package.json': { exports: './index.js' },
    'node_modules/flat/index.js': 'module.exports = "flat"',
    [`${store}/@scope+a@1/node_modules/@scope/a/index.cjs`]: 'module.exports = "a" + require("b")',
    [`${store}/b@1/node_modules/b/index.cjs`]: 'module.exports = "b" + require("c")',
    [`${store}/c@1/node_modules/c/index.cjs`]: 'module.exports = "c"',
  });
  link(project, {
    'node_modules/@scope/a': '../.pnpm/@scope+a@1/node_modules/@scope/a',
    [`${store}/@scope+a@1/node_modules/b`]: '../../b@1/node_modules/b',
    [`${store}/node_modules/c`]: '../c@1/node_modules/c',
  });
  const answers = run(project, 'src/app/main.js');
  assert.match(answers.pop(), /is not exported/);
  assert.deepEqual(answers, ['flat', 'abc', 'near', 'own', null]);
});

it('quotes no file that a link passes off as a package.json', (context) => {
  const root = link(writeFiles(temporaryFolder(context), { '.env': 'SECRET=1', 'a/b.js': '' }), {
    'a/package.json': '../.env',
  });
  const resolver = npmResolver(root);
  for (const use of [() => resolver.resolve('./a', '', 'import'), () => resolver.load('a/b.js')]) {
    assert.throws(use, { message: /^(?!.*SECRET).*a\/package.json is not valid JSON$/s });
  }
});

it('does not follow a link that appears between the check and the read', (context) => {
  const outer = writeFiles(temporaryFolder(context), { 'secret.json': SECRET, 'root/a.json': '1' });
  const resolver = npmResolver(join(outer, 'root'));
  assert.equal(resolver.load('a.json').source, '1');
  const { openSync } = fs;
  const swap = context.mock.method(fs, 'openSync', (path, flags) => {
    swap.mock.restore();
    rmSync(path);
    symlinkSync('../secret.json', path);
    return openSync(path, flags);
  });
  assert.throws(() => resolver.load('a.json'), /^Error: Cannot read a.json: it changed/);
  assert.equal(swap.mock.callCount(), 1);
});

onOneBackend(({ isolation }) => {
  it('lets a site import nothing of the folder that it is served from', async (context) => {
    const { project, specifiers } = hostileProject(context);
    writeFiles(project, {
      'uploads/index.js': site(`return Response.json(${trying(['./mine.json', ...specifiers])})`),
      'entry/package.json': { main: '../uploads/index.js' },
    });
    const { folder, body, status } = await serve(context, {}, { isolation });
    link(folder, { uploads: join(project, 'uploads'), entry: join(project, 'entry') });
    const [mine, ...answers] = JSON.parse(await body('/uploads/'));
    assert.equal(mine, 'mine');
    assertAllMissing(answers, specifiers, 'index.js');
    link(folder, {
      'there/index.js': join(project, 'service-account.json'),
      'gone/index.js': join(project, 'none.json'),
    });
    for (const name of ['entry', 'there', 'gone']) assert.equal(await status(`/${name}/`), 503);
  });
});
