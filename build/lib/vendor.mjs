// The npm packages that ship inside Donky, which has no dependencies of its own.
import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './deps.mjs';

/** The parts of undici that node-addon/src/http/client.ts uses. Its index would bring all the rest. */
const UNDICI = `
  exports.request = require('undici/lib/api/api-request.js');
  exports.Agent = require('undici/lib/dispatcher/agent.js');
  exports.Client = require('undici/lib/dispatcher/client.js');
  exports.Pool = require('undici/lib/dispatcher/pool.js');
  exports.buildConnector = require('undici/lib/core/connect.js');
  exports.badPorts = require('undici/lib/web/fetch/constants.js').badPortsSet;`;

/** The server is for debuggers, and the rest for node-addon/src/websocket/framing.ts. */
const WS = `
  exports.WebSocketServer = require('./node_modules/ws/lib/websocket-server.js');
  exports.Receiver = require('./node_modules/ws/lib/receiver.js');
  exports.Sender = require('./node_modules/ws/lib/sender.js');
  exports.kStatusCode = require('./node_modules/ws/lib/constants.js').kStatusCode;`;

/**
 * Every copy of undici in a process shares two things with the others, and with whatever watches
 * them: a dispatcher, and diagnostics channels whose subscribers may add headers. The tenants' copy
 * gets these modules in their place.
 */
const UNSHARED = {
  'undici/lib/global.js': '',
  'undici/lib/core/diagnostics.js':
    'exports.channels = new Proxy({}, { get: () => ({ hasSubscribers: false }) });',
};

/** The client never negotiates HTTP/2 or sends a FormData. */
const UNUSED = { 'undici/lib/dispatcher/client-h2.js': '', 'undici/lib/web/fetch/body.js': '' };

/** @type {import('esbuild').Plugin} */
const unshare = {
  name: 'unshare',
  setup(build) {
    for (const [name, contents] of Object.entries({ ...UNSHARED, ...UNUSED })) {
      build.onLoad({ filter: new RegExp(`/${name}$`) }, () => ({ contents }));
    }
  },
};

/**
 * enhanced-resolve remembers the last 16,384 paths in each of several caches, some of them global.
 * Tenants choose those paths, and could fill the host's heap with them.
 * @type {import('esbuild').Plugin}
 */
const uncache = {
  name: 'uncache',
  setup(build) {
    build.onLoad({ filter: /\/enhanced-resolve\/lib\/util\/path\.js$/ }, ({ path }) => {
      const parts = readFileSync(path, 'utf8').split('PATH_CACHE_LIMIT = 16384;');
      if (parts.length !== 2) throw new Error(`${path} no longer sets PATH_CACHE_LIMIT`);
      return { contents: parts.join('PATH_CACHE_LIMIT = 1;') };
    });
  },
};

/**
 * The names of the commands and events that the engine's V8 has, in the form of /json/protocol. Clients
 * make their methods from it.
 * @param {string} v8
 */
function devToolsProtocol(v8) {
  const [, ...parts] = readFileSync(join(v8, 'include/js_protocol.pdl'), 'utf8').split(
    /^(?:\w+ )*domain /m,
  );
  const domains = parts.map((text) => {
    /** @param {string} kind */
    const all = (kind) =>
      [...text.matchAll(new RegExp(`^  (?:\\w+ )*${kind} (\\w+)$`, 'gm'))].map(([, name]) => ({
        name,
      }));
    return { domain: text.split('\n', 1)[0], commands: all('command'), events: all('event') };
  });
  return { version: { major: '1', minor: '3' }, domains };
}

/**
 * Bundles the host's libraries into `dist`, and returns the files that went into them.
 * @param {string} dist
 * @param {string} v8 what buildV8() returned
 */
export async function bundleLibraries(dist, v8) {
  // It is not installed until the set-up has run.
  const { build } = await import('esbuild');
  const common = /** @type {const} */ ({
    absWorkingDir: ROOT,
    bundle: true,
    platform: 'node',
    metafile: true,
  });
  const results = await Promise.all([
    build({
      ...common,
      entryPoints: {
        // Not its index, which would bring graceful-fs, and that patches the host's `fs`.
        'enhanced-resolve': 'enhanced-resolve/lib/ResolverFactory.js',
        croner: 'croner',
        'proxy-addr': 'proxy-addr',
      },
      outdir: join(dist, 'vendor'),
      plugins: [uncache],
    }),
    build({
      ...common,
      stdin: { contents: UNDICI, resolveDir: ROOT },
      outfile: join(dist, 'vendor/undici.js'),
      plugins: [unshare],
    }),
    build({
      ...common,
      stdin: { contents: WS, resolveDir: ROOT },
      outfile: join(dist, 'vendor/ws.js'),
      // It would load these addons if the host's project had them.
      define: {
        'process.env.WS_NO_BUFFER_UTIL': 'true',
        'process.env.WS_NO_UTF_8_VALIDATE': 'true',
      },
      external: ['bufferutil', 'utf-8-validate'],
    }),
  ]);
  writeFileSync(join(dist, 'vendor/devtools-protocol.json'), JSON.stringify(devToolsProtocol(v8)));
  return results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
}

/**
 * The files that went into the tenant's runtime.
 * @param {string} out
 */
export function runtimeInputs(out) {
  const folder = join(out, 'gen/engine');
  const lists = readdirSync(folder)
    .filter((name) => name.endsWith('.js.d'))
    .map((name) => readFileSync(join(folder, name), 'utf8').trim().split(/\s+/).slice(1));
  // An earlier build may have left the list of a part whose source has gone.
  return lists.filter((paths) => paths.every((path) => existsSync(join(out, path)))).flat();
}

/**
 * Pairs of a licence's file and its package's name.
 * @param {string[]} inputs
 */
export function licencesOfPackages(inputs) {
  const names = inputs.flatMap(
    (path) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
  );
  return [...new Set(names)].map((name) => {
    const folder = join(ROOT, 'node_modules', name);
    const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
    if (file === undefined) throw new Error(`the package ${name} has no licence file`);
    return [join(folder, file), name];
  });
}
