// What few scripts need of `nodeCompat`: some bindings, `node:perf_hooks`, and later additions to
// Node's modules.
import { describeFailedCall, partialDeepStrictEqual } from './node/assert';
import { type Method, lazily, lib, refusing, unavailable, webGlobals, wordsOf } from './node/lib';
import { extendUtil } from './node/util';

export { parseEnv } from './node/util';

const process = (): Parts['node-process']['process'] => engine.use('node-process', 'process');

/** Every tenant sees the same machine, with one processor and the tenant's own memory. */
const os = (): object => ({
  isBigEndian: false,
  getAvailableParallelism: () => 1,
  getCPUs: () => ['unknown', 0, 0, 0, 0, 0, 0],
  getFreeMem: () => process().availableMemory(),
  getTotalMem: () => process().constrainedMemory(),
  getHomeDirectory: () => process().env.HOME ?? '/',
  getHostname: () => 'localhost',
  getInterfaceAddresses: () => [],
  getLoadAvg: () => undefined,
  getOSInformation: () => ['Linux', '', '0.0.0', 'x86_64'],
  getPriority: () => 0,
  getUptime: () => process().uptime(),
  getUserInfo: () => ({ uid: 65534, gid: 65534, username: 'nobody', homedir: '/', shell: null }),
  setPriority() {
    throw unavailable('os.setPriority');
  },
});

function domainToASCII(domain: string): string {
  const Url = engine.use('url', 'URL');
  const parse = (host: string): string => {
    const url = new Url(`ws://${host}`);
    url.hostname = domain;
    return url.hostname;
  };
  // A name that is refused leaves the one that was there.
  const result = parse('a');
  return result === 'a' && parse('b') === 'b' ? '' : result;
}

const domainToUnicode = (domain: string): string => engine.use('url', 'domainToUnicode')(domain);

function format(
  href: string,
  hash: boolean,
  unicode: boolean,
  search: boolean,
  auth: boolean,
): string {
  const url = new (engine.use('url', 'URL'))(href);
  if (!hash) url.hash = '';
  if (!search) url.search = '';
  if (!auth) url.username = url.password = '';
  if (!unicode || !url.hostname.includes('xn--')) return url.href;
  const start = url.username || url.password ? url.href.indexOf('@') + 1 : url.protocol.length + 2;
  const rest = url.href.slice(start + url.hostname.length);
  return url.href.slice(0, start) + engine.hostToUnicode(url.hostname) + rest;
}

/** For `url.parse`, which takes names that the URL standard would change or refuse. */
function toASCII(host: string): string {
  if (/^[\0-\x7f]*$/.test(host)) return host;
  return domainToASCII(`${host}.a`).slice(0, -2);
}

const url = (): object =>
  webGlobals('URL URLSearchParams', { domainToASCII, domainToUnicode, format, toASCII });

function webStreams(): object {
  const watch = (stream: unknown) => engine.use('streams', 'watchStream')(stream as never);
  const stateOf = (stream: unknown): string | undefined => {
    const isOurs = ['ReadableStream', 'WritableStream'].some(
      (name) => stream instanceof (engine.global(name) as Method),
    );
    return isOurs ? watch(stream).state : undefined;
  };
  return {
    isReadable: (stream: unknown) => stateOf(stream) === 'readable',
    isWritable: (stream: unknown) => stateOf(stream) === 'writable',
    isErrored: (stream: unknown) => stateOf(stream) === 'errored',
    isDisturbed: (stream: unknown) => stateOf(stream) !== undefined && watch(stream).disturbed,
    closed: (stream: unknown) => watch(stream).closed,
    error(stream: never, reason: unknown) {
      engine.use('streams', 'errorStream')(stream, reason);
    },
  };
}

export const bindings = { assert: (): object => ({ describeFailedCall }), os, url, webStreams };

export async function aborted(signal: unknown, resource: unknown): Promise<void> {
  const { validateAbortSignal, validateObject } = lib('internal/validators');
  validateAbortSignal(signal ?? null, 'signal');
  if (typeof resource !== 'function' && !Array.isArray(resource))
    validateObject(resource, 'resource');
  if ((signal as { aborted: boolean }).aborted) return;
  await new Promise<void>((resolve) =>
    engine.use('events', 'whenAborted')(signal as never, resolve),
  );
}

export function perfHooks(): object {
  const exports = webGlobals('performance', { constants: {} });
  const names = `Performance PerformanceEntry PerformanceMark PerformanceMeasure PerformanceObserver
    PerformanceObserverEntryList PerformanceResourceTiming createHistogram eventLoopUtilization
    monitorEventLoopDelay timerify`;
  for (const name of wordsOf(names)) {
    lazily({ [name]: () => engine.global(name) ?? refusing('perf_hooks', name) }, exports);
  }
  return exports;
}

/** Adds to one of Node 20's modules what Node 22 and 24 have. */
export function extend(id: string, exports: Record<string, unknown>): void {
  if (id === 'util') extendUtil(exports);
  if (id === 'url') webGlobals('URLPattern', exports);
  if (id === 'assert') {
    Object.assign(exports, { partialDeepStrictEqual });
    Object.assign(exports.strict as object, { partialDeepStrictEqual });
  }
  if (id === 'stream/consumers') {
    const read = exports.arrayBuffer as (stream: unknown) => Promise<ArrayBuffer>;
    exports.bytes = async (stream: unknown) => new Uint8Array(await read(stream));
  }
}
