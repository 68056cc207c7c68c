// What engine/natives.cc gives each part of the runtime.

interface Parts {
  base: typeof import('./base');
  encoding: typeof import('./encoding');
  events: typeof import('./events');
  http: typeof import('./http');
  modules: typeof import('./modules');
  streams: typeof import('./streams');
  url: typeof import('./url');
}

/** The parts in the private context. Only `callPrivate` may use them. */
interface PrivateParts {
  'cjs-lexer': typeof import('./private/cjs-lexer');
  decoders: typeof import('./private/decoders');
  typescript: typeof import('./private/typescript');
}

/** An object's prototype and own properties. Each key has a descriptor, or else just a value. */
type Snapshot = [
  object: object,
  parent: object | null,
  keys: PropertyKey[],
  values: unknown[],
  descriptors: (PropertyDescriptor | undefined)[],
  cache: Record<PropertyKey, PropertyDescriptor | null | undefined> | undefined,
];

/** Holds one of V8's modules, for as long as it is itself held. */
type ModuleRecord = object;

/** Compiled code from the host. JavaScript can neither make one nor read its bytes. */
type CodeCache = object;

type Cache = CodeCache | undefined;

/** Where a source starts in its file. */
type Offsets = [line: number, column: number];

/** The files in types/ add the natives and the parts of their own areas. */
interface Natives {
  /** An export of another part, which is loaded if need be. A script cannot replace it. */
  use<P extends keyof Parts, N extends keyof Parts[P]>(part: P, name: N): Parts[P][N];
  usePrivate(part: keyof PrivateParts, name: string): (...args: unknown[]) => unknown;
  /** The language's globals, as they were before any script ran. */
  originals(): Record<string, unknown>;
  /** The few functions, likewise, that it takes to find the others in the snapshots. */
  firstOriginals(): {
    apply: typeof Reflect.apply;
    bind: () => unknown;
    call: () => unknown;
    indexOf: () => number;
    mapGet: () => unknown;
  };
  /** Those of the built-ins, likewise, and of the classes that have been shared since. */
  snapshots(): Map<unknown, Snapshot>;
  /** An object with no prototype, which has every key in those snapshots. */
  sharedKeys(): Record<PropertyKey, true | undefined>;
  /** See built-ins.h. */
  share(exports: unknown[]): void;
  /** One of the originals, or one of the runtime's own globals, or else undefined. */
  global(name: PropertyKey): unknown;
  /** As `promise.then`, but it looks nothing up. */
  then(
    promise: Promise<unknown>,
    onValue: (value: unknown) => unknown,
    onThrown: (reason: unknown) => unknown,
  ): Promise<unknown>;
  /** The script's frames, as lines of a stack. Error.prepareStackTrace has no say in them. */
  frames(): string;
  /** By its number in `Service`. */
  hostFunction(number: number): (...args: unknown[]) => unknown;
  /** For what nothing caught: it goes to the hooks below, and then to the host. */
  report(thrown: unknown): void;
  /** The same for the hooks alone. Returns whether one of them has dealt with it. */
  offerUncaught(thrown: unknown): boolean;
  /**
   * If `hook` returns true, neither later hooks nor the host hear of it. 'handled' is for a rejection
   * that got a handler after it was reported. What is thrown or reported meanwhile goes to the host.
   */
  onUncaught(
    hook: (
      kind: 'error' | 'rejection' | 'handled',
      value: unknown,
      promise: Promise<unknown> | undefined,
    ) => boolean,
  ): void;
  /** Undefined without `nodeCompat`. It is the same object until the host gives a clone another. */
  processSettings(): { env: Record<string, string>; argv: string[] } | undefined;
  /** `hook` is called when they have changed. No deadline applies, so it must run none of the script. */
  onProcessSettings(hook: () => void): void;
  /**
   * `donky run` calls `hook` when the program has nothing left to do, and for the `last` time when what
   * that started has finished too. It exits with what `hook` returns.
   */
  onExit(hook: (last: boolean) => number | undefined): void;
  runExitHook(last: boolean): number | undefined;
  /** See turn.h. */
  asyncContext(): unknown;
  setAsyncContext(context: unknown): void;
  /** See jobs.h. */
  nextTick(callback: () => void): void;
  /**
   * V8's structured clone. `copy` gives an index for each web object in `value`. Once all has been
   * read, `finish` gives the objects at those indices, which start with one for each of `transferred`.
   * `refuse` makes the error for what V8 cannot copy.
   */
  clone(
    value: unknown,
    transferred: object[],
    copy: (object: object) => number,
    finish: () => object[],
    refuse: (reason: string) => Error,
  ): unknown;
  /** In milliseconds, by the monotonic clock. */
  now(): number;
  /** The number of the call whose turn this is. */
  call(): number;
  /** See stop.h. */
  stopCount(): number;
  /** Its loss at a deadline is not reported. */
  setTimeout(callback: () => void, ms: number): number;
  /** The script's own timers. */
  setScriptTimeout(callback: () => void, ms: number): number;
  setInterval(callback: () => void, ms: number): number;
  setImmediate(callback: () => void): number;
  clearTimer(id: number): void;
  /** See timers.h. */
  refTimer(id: number, ref: boolean): boolean;
  /** See dropped.h. */
  whenDropped(hook: (error: Error) => void): number;
  forgetDropped(id: number): void;

  utf8Length(text: string): number;
  writeUtf8(text: string, to: Uint8Array): [read: number, written: number];
  readUtf8(bytes: Uint8Array): string;

  /** See url.h. */
  parseUrl(input: string, base?: string): string | undefined;
  setInUrl(href: string, part: string, value: string): string | undefined;
  findInQuery(query: string, name: string): string | null;
  parseQuery(query: string): [names: string[], values: string[]];
  writeQuery(names: string[], values: string[]): string;

  runScript(name: string, source: string, cache: Cache, offsets?: Offsets): unknown;
  compileCommonJs(
    name: string,
    source: string,
    cache: Cache,
    offsets?: Offsets,
  ): (...args: unknown[]) => unknown;
  compileModule(name: string, source: string, cache: Cache, offsets?: Offsets): ModuleRecord;
  cacheOf(name: string, source: string, format: string): Uint8Array;
  /** V8 calls `run` when it evaluates the module, for a value for each name. */
  synthesize(name: string, exportNames: string[], run: () => unknown[]): ModuleRecord;
  /** The specifiers that it imports. */
  requests(module: ModuleRecord): string[];
  /** For each of those, its import attributes: names and values in turn. */
  attributes(module: ModuleRecord): string[][];
  /** Whether a linked module, or one that it imports, awaits at its top level. */
  isAsync(module: ModuleRecord): boolean;
  /** Each list in `graph` is a module, and then a module for each of its requests. */
  instantiate(root: ModuleRecord, graph: ModuleRecord[][]): void;
  /** A `Status`. */
  statusOf(module: ModuleRecord): number;
  /** With `atOnce`, it throws rather than wait for a top-level `await`. */
  evaluate(module: ModuleRecord, atOnce: boolean): Promise<unknown> | undefined;
  namespace(module: ModuleRecord): Record<string, unknown>;
  /** Gives `import()` to `load` in place of the loader. */
  onImport(load: (specifier: string, referrer: unknown, global: object) => Promise<unknown>): void;
  compileFunction(
    name: string,
    body: string,
    cache: Cache,
    offsets: Offsets,
    parameters: string[],
  ): unknown;
  /** Returns whether there was a cache that V8 accepted. */
  precompile(name: string, source: string, cache: Cache, offsets: Offsets, format: string): boolean;

  /** A context with only the language's own globals. */
  newContext(): typeof globalThis;
  /** One of these functions, as a function of another context. */
  within(global: object, name: string): unknown;
  /** Adds to `handles` the marked objects in `value`, which stay out of the bytes. */
  serialize(value: unknown, handles: object[]): Uint8Array;
  deserialize(bytes: Uint8Array, handles: unknown[]): unknown;
  markAsHandle(object: object): void;
  /** `takeCollected` returns `number` once `object` has been collected. */
  watch(object: object, number: number): void;
  takeCollected(collectNow: boolean): number[];
  heapStatistics(): number[];
  isProxy(value: unknown): boolean;
  isPromise(value: unknown): value is Promise<unknown>;
}

declare const engine: Natives;

interface ErrorConstructor {
  captureStackTrace(error: object, above: unknown): void;
}

interface Uint8Array {
  toBase64(options?: { alphabet: 'base64url'; omitPadding: boolean }): string;
  toHex(): string;
}

interface Uint8ArrayConstructor {
  fromBase64(text: string, options?: { alphabet: 'base64url' }): Uint8Array<ArrayBuffer>;
}

declare module 'sucrase/dist/esm/parser/index.js' {
  export function parse(
    source: string,
    jsx: boolean,
    typescript: boolean,
    flow: boolean,
  ): { tokens: { start: number; end: number; isType: boolean }[] };
}
