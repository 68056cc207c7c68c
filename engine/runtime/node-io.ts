// The built-in modules that need I/O. Each has Node's export names, so that a package that imports it
// loads. Its functions and classes throw when they are used, but for those here that need no I/O.
import { toBytes } from './shared/idl';
import { NAMES } from './node/io-names';
import {
  type Class,
  type Method,
  lazily,
  lib,
  refusing,
  unavailable,
  webGlobals,
  wordsOf,
} from './node/lib';
import { writeTo } from './node/stdio';

type Exports = Record<string, unknown>;

const builtin = (id: string): Exports => engine.use('node', 'builtin')(id) as Exports;

/** Loggers write straight to the descriptors of stdout and stderr. */
function writeSync(fd: unknown, data: unknown, ...rest: unknown[]): number {
  if (fd !== 1 && fd !== 2) throw unavailable('fs.write to a file');
  const [second, third] = rest;
  let bytes: Uint8Array;
  if (typeof data === 'string') {
    bytes = lib('buffer').Buffer.from(data, typeof third === 'string' ? third : undefined);
  } else {
    const range = typeof second === 'object' && second ? second : { offset: second, length: third };
    const { offset, length } = range as { offset?: number | null; length?: number | null };
    bytes = toBytes(data).subarray(offset ?? 0, (offset ?? 0) + (length ?? Infinity));
  }
  writeTo(fd, bytes);
  return bytes.length;
}

function fs(exports: Exports): void {
  const constants = lib('data/fs');
  const { F_OK, R_OK, W_OK, X_OK } = constants;
  Object.assign(exports, {
    ...{ F_OK, R_OK, W_OK, X_OK, constants, writeSync },
    promises: builtin('fs/promises'),
    existsSync: () => false,
    exists(_: unknown, done: Method) {
      engine.nextTick(() => void done(false));
    },
    write(fd: unknown, data: unknown, ...rest: unknown[]) {
      const done = rest.pop() as Method;
      const size = writeSync(fd, data, ...rest);
      engine.nextTick(() => void done(null, size, data));
    },
  });
  Object.defineProperty(exports.exists, Symbol.for('nodejs.util.promisify.custom'), {
    value: () => Promise.resolve(false),
  });
  for (const name of ['realpath', 'realpathSync']) {
    Object.assign(exports[name] as object, { native: refusing('fs', `${name}.native`) });
  }
}

/** Clients make an agent as they load, and then send with `fetch`. */
function addAgent(exports: Exports, Parent: Class, protocol: string, defaultPort: number): void {
  function Agent(this: object | undefined, options?: Exports): object {
    if (!(this instanceof Agent)) return new (Agent as unknown as Class)(options);
    lib('events').call(this);
    // A subclass may have accessors for some of these, which only plain assignment runs.
    return Object.assign(this, {
      ...{ defaultPort, protocol, options: { ...options } },
      ...{ requests: {}, sockets: {}, freeSockets: {}, totalSocketCount: 0 },
      keepAlive: options?.keepAlive ?? false,
      maxSockets: options?.maxSockets ?? Infinity,
      maxFreeSockets: options?.maxFreeSockets ?? 256,
      maxTotalSockets: options?.maxTotalSockets ?? Infinity,
    });
  }
  Object.setPrototypeOf(Agent.prototype, Parent.prototype);
  Object.assign(Agent.prototype as object, {
    addRequest: refusing('Agent', 'addRequest'),
    createConnection: refusing('Agent', 'createConnection'),
    destroy: () => undefined,
  });
  Object.assign(exports, { Agent, globalAgent: Agent.call(undefined, { keepAlive: true }) });
}

/** http2-wrapper, and so got, makes one as it loads, to find the class in `_handle._parentWrap`. */
function TLSSocket(this: Exports): void {
  this._handle = { _parentWrap: { constructor: refusing('tls', 'JSStreamSocket') } };
}
for (const name of wordsOf('connect end on once pipe read write')) {
  (TLSSocket.prototype as Exports)[name] = refusing('TLSSocket', name);
}

function workerThreads(exports: Exports): void {
  const data = new Map<unknown, unknown>();
  Object.assign(webGlobals('BroadcastChannel MessageChannel MessagePort', exports), {
    ...{ isMainThread: true, isInternalThread: false, threadId: 0, threadName: '' },
    ...{ parentPort: null, workerData: null, resourceLimits: {} },
    SHARE_ENV: Symbol.for('nodejs.worker_threads.SHARE_ENV'),
    getEnvironmentData: (key: unknown) => data.get(key),
    setEnvironmentData: (key: unknown, value: unknown) => void data.set(key, value),
    // undici calls it on each object that it makes.
    markAsUncloneable: () => undefined,
  });
}

const having = (fields: () => object) => (exports: Exports) => Object.assign(exports, fields());

const WORKING: Record<string, ((exports: Exports) => void) | undefined> = {
  cluster: having(() => ({
    ...{ isMaster: true, isPrimary: true, isWorker: false, settings: {}, workers: {} },
    ...{ SCHED_NONE: 1, SCHED_RR: 2, schedulingPolicy: 2 },
  })),
  dns: having(() => ({ ...lib('data/dns'), promises: builtin('dns/promises') })),
  'dns/promises': having(() => lib('data/dns')),
  domain: having(() => ({ active: null })),
  fs,
  'fs/promises': having(() => ({ constants: lib('data/fs') })),
  http(exports) {
    const checks = (): Exports => lib('_http_outgoing');
    Object.assign(exports, lib('data/http'), { maxHeaderSize: 16384 });
    for (const name of ['validateHeaderName', 'validateHeaderValue']) {
      lazily({ [name]: () => checks()[name] }, exports);
    }
    addAgent(exports, lib('events'), 'http:', 80);
  },
  http2: having(() => ({
    constants: lib('data/http2'),
    sensitiveHeaders: Symbol('sensitiveHeaders'),
  })),
  https(exports) {
    addAgent(exports, builtin('http').Agent as Class, 'https:', 443);
  },
  inspector: having(() => ({ url: () => undefined })),
  net: having(() => ({
    ...lib('internal/net'),
    getDefaultAutoSelectFamily: () => true,
    getDefaultAutoSelectFamilyAttemptTimeout: () => 250,
  })),
  sea: having(() => ({ isSea: () => false })),
  tls: having(() => ({
    ...{ DEFAULT_CIPHERS: '', DEFAULT_ECDH_CURVE: 'auto', rootCertificates: [] },
    ...{ DEFAULT_MIN_VERSION: 'TLSv1.2', DEFAULT_MAX_VERSION: 'TLSv1.3' },
    ...{ CLIENT_RENEG_LIMIT: 3, CLIENT_RENEG_WINDOW: 600, TLSSocket },
  })),
  tty(exports) {
    exports.isatty = () => false;
    const colorless = { getColorDepth: () => 1, hasColors: () => false };
    Object.assign((exports.WriteStream as Class).prototype, colorless);
  },
  v8: having(() => ({ promiseHooks: {}, startupSnapshot: { isBuildingSnapshot: () => false } })),
  vm: having(() => ({ constants: {}, isContext: () => false })),
  worker_threads: workerThreads,
};

export const hasModule = (id: string): boolean => Object.hasOwn(NAMES, id);

/** What would return a promise returns one that is rejected. */
function rejecting(id: string, name: string): unknown {
  const reject = (): Promise<never> => Promise.reject(unavailable(`${id}.${name}`));
  return Object.defineProperty(reject, 'name', { value: name });
}

export function makeModule(id: string): object {
  const exports = (id === 'cluster' ? new (lib('events'))() : {}) as Exports;
  for (const word of wordsOf(NAMES[id] ?? '')) {
    const name = word.replace('*', '');
    const isAsync = /^(?:fs|dns)\/promises$/.test(id) && !/^(?:[A-Z]|[gs]et|glob|watch)/.test(name);
    exports[name] = isAsync ? rejecting(id, name) : refusing(id, name);
    if (name !== word) exports[`${name}Sync`] = refusing(id, `${name}Sync`);
  }
  WORKING[id]?.(exports);
  return exports;
}
