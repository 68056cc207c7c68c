// Mozilla's copy of the web-platform-tests: which files are run, and the scripts that each needs.
import { existsSync, readFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { download } from '../build/lib/apt.mjs';
import { cached, hashOf } from '../build/lib/cache.mjs';
import { pin } from '../build/lib/deps.mjs';
import { run } from '../build/lib/shell.mjs';
import { prepareScope, watchHarness } from './scope.mjs';

/**
 * One run of a file.
 * @typedef {object} Test
 * @property {string} area
 * @property {string} id the path from the suite's root, and the query of its variant
 * @property {boolean} mayThrow whether it leaves errors uncaught on purpose
 */

/** The folders of each area. */
const AREAS = {
  compression: ['compression'],
  console: ['console'],
  crypto: ['WebCryptoAPI'],
  encoding: ['encoding'],
  events: ['dom/abort', 'dom/events'],
  fetch: ['fetch/api', 'fetch/content-type', 'fetch/data-urls', 'mimesniff'],
  files: ['FileAPI'],
  'form-data': ['xhr/formdata'],
  globals: ['html/webappapis'],
  messaging: ['html/infrastructure/safe-passing-of-structured-data', 'webmessaging'],
  performance: ['hr-time', 'performance-timeline', 'user-timing'],
  streams: ['streams'],
  url: ['url'],
  'url-pattern': ['urlpattern'],
  wasm: ['wasm'],
  webidl: ['webidl'],
};
const SUPPORT = ['common', 'interfaces', 'resources', 'xhr/resources/*.json'];
const TO_COMPRESS = ['media/foo.vtt', 'media/test-av-384k-44100Hz-1ch-320x240-30fps-10kfr.webm'];
const UNPACKED = [...SUPPORT, ...TO_COMPRESS, ...Object.values(AREAS).flat()];

const LEFT_OUT = [
  // These are not yet of any standard.
  /\.tentative\./,
  // These need the suite's own server.
  /\.(sub|h2)\./,
  /^fetch\/api\/(cors|crashtests|credentials|redirect)\//,
  /^fetch\/api\/basic\/(?!historical|scheme-data|stream-safe)/,
  /^fetch\/api\/(abort\/(cache|general)|headers\/(header-values|headers-no-cors|headers-forbidden))/,
  /^fetch\/api\/request\/request-(bad-port|cache)/,
  /^FileAPI\/file\/send-file/,
  /^encoding\/(replacement|unsupported)-encodings/,
  /^wasm\/webapi\/wasm_stream/,
  // These need a browser's workers, storage, FileReader or module loader.
  /worker|\/shared-array-buffers\/|\/processing-model-2\/|^wasm\/(serialization|jsapi\/esm-)/,
  /^FileAPI\/(fileReader|reading-data-section|url\/url-with-xhr)/,
  // It repeats urlpattern.any.js.
  /^urlpattern\/urlpattern\.https/,
];

/** No request is sent to it. */
const ORIGIN = 'https://web-platform.test';

/** Returns the suite's root. */
export function fetchSuite() {
  return cached(`wpt-${hashOf([pin('wpt_sha256'), UNPACKED.toSorted()])}`, async (cwd) => {
    const [archive = ''] = await download('deb-src', 'wpt', ['wpt'], pin('wpt_release'));
    const members = UNPACKED.map((path) => `firefox-*/testing/web-platform/tests/${path}`);
    const flags = ['--strip-components=4', '--no-same-owner', '--wildcards'];
    run('tar', ['-xf', archive, ...flags, '--no-wildcards-match-slash', ...members], { cwd });
  });
}

/**
 * The values of a file's `// META: key=value` lines.
 * @param {string} source
 * @param {string} key
 */
function metadata(source, key) {
  const lines = source.matchAll(new RegExp(`^// META: ?${key}=(.*)$`, 'gm'));
  return [...lines].map(([, value = '']) => value.trim());
}

/**
 * @param {string} root
 * @returns {Test[]}
 */
export function listTests(root) {
  const filesIn = (/** @type {string} */ folder) =>
    readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
      .map((name) => `${folder}/${name}`)
      .filter((path) => path.endsWith('.any.js') && !LEFT_OUT.some((each) => each.test(path)))
      .sort();
  return Object.entries(AREAS).flatMap(([area, folders]) =>
    folders.flatMap(filesIn).flatMap((path) => {
      const source = readFileSync(join(root, path), 'utf8');
      const mayThrow = source.includes('allow_uncaught_exception');
      const variants = metadata(source, 'variant');
      return (variants.length > 0 ? variants : ['']).map((query) => ({
        area,
        id: path + query,
        mayThrow,
      }));
    }),
  );
}

/**
 * The bytes that the suite's server would send for a URL's path, unless it would run a program.
 * @param {string} root
 * @param {string} pathname
 */
export function readFixture(root, pathname) {
  const alias = pathname.replace('/WebIDLParser.js', '/webidl2/lib/webidl2.js');
  const file = join(root, join('/', alias));
  const isServed = !file.endsWith('.py') && existsSync(file) && statSync(file).isFile();
  return isServed ? readFileSync(file) : undefined;
}

/**
 * The scripts to run, in order, in a global scope that has `$host`. See scope.mjs.
 * @param {string} root
 * @param {Test} test
 * @returns {{ filename: string, source: string }[]}
 */
export function scriptsOf(root, { id }) {
  const page = new URL(id, ORIGIN);
  const load = (/** @type {string} */ reference) => {
    const { pathname } = new URL(reference, page);
    const bytes = readFixture(root, pathname);
    if (!bytes) throw new Error(`${id} needs ${pathname}, which was not unpacked`);
    return { filename: ORIGIN + pathname, source: bytes.toString() };
  };
  const file = load('');
  const settings = { href: page.href, title: metadata(file.source, 'title')[0] };
  const endsItself = /\b(single_test|explicit_done)\b/.test(file.source);
  const start = [
    `(${prepareScope})($host, ${JSON.stringify(settings)});`,
    load('/resources/testharness.js').source,
    `;(${watchHarness})($host);`,
  ];
  return [
    { filename: 'harness.js', source: start.join('\n') },
    ...metadata(file.source, 'script').map(load),
    file,
    ...(endsItself ? [] : [{ filename: 'done.js', source: 'done()' }]),
  ];
}
