// Source text, as a resolver gives it and as the engine takes it.
import type { SourceUnit } from '../protocol/modules';
import type { CompiledCode } from '../values/compiled-code';

export const FORMATS = ['module', 'commonjs', 'json', 'wasm', 'detect'] as const;

/** `detect` is CommonJS, unless the text has syntax that only an ES module can. */
export type ModuleFormat = (typeof FORMATS)[number];

export interface ModuleSource {
  /** For `wasm`, its bytes in base64. */
  source: string;
  /** By default `json` for `.json`, `wasm` for `.wasm`, `commonjs` for `.cjs` and `.cts`, and otherwise `module`. */
  format?: ModuleFormat | undefined;
}

/** Where a tenant's modules come from. Every argument is the tenant's, and so is hostile. */
export interface ModuleResolver {
  /**
   * Returns the module's one name. By default, a specifier that starts with `./` or `../` is joined
   * to the folder of `referrer`, and any other is the name itself. 'map' is for the source map that
   * a module names.
   */
  resolve?(
    specifier: string,
    referrer: string,
    kind: 'import' | 'require' | 'map',
  ): string | PromiseLike<string>;
  /** Gets only names that `resolve` has returned. Undefined means that there is no such module. */
  load(
    name: string,
  ): string | ModuleSource | undefined | PromiseLike<string | ModuleSource | undefined>;
}

/** @internal What `npmResolver` gives. It answers at once, and by the referrer's folder. */
export interface StockResolver {
  resolve(specifier: string, referrer: string, kind: 'import' | 'require' | 'map'): string;
  load(name: string): ModuleSource | undefined;
}

/** The key of a property that marks a resolver whose tenants have `nodeCompat` by default. */
export const FOR_NODE = Symbol('for Node');

/** The `resolve` methods whose answers depend on the referrer's folder, and not on the rest of its name. */
export const byFolder = new WeakSet();

export type Unit = SourceUnit<CompiledCode>;

/** The most of a module's text that the host reads, hashes and sends in one step. */
export const PIECE_LENGTH = 256 * 1024;

/** Text that takes several steps. `length` is at least that of all the pieces together. */
export interface Pieces {
  length: number;
  read(): Iterable<string>;
}

const unread = new WeakMap<object, Pieces>();

/** A long text is read only as it is sent, unless the program's own resolver uses `source` first. */
export function inPieces(read: Pieces['read'], length: number, format: ModuleFormat): ModuleSource {
  if (length <= PIECE_LENGTH) return { source: [...read()].join(''), format };
  let whole: string | undefined;
  const loaded = {
    get source() {
      return (loaded.source = whole ?? [...read()].join(''));
    },
    set source(text: string) {
      whole = text;
      unread.delete(loaded);
    },
    format,
  };
  unread.set(loaded, { length, read });
  return loaded;
}

/** Undefined unless there is a text. */
export function piecesOf(loaded: ModuleSource): Pieces | undefined {
  const source: unknown = unread.get(loaded) ?? loaded.source;
  if (typeof source !== 'string') return unread.get(loaded);
  return {
    length: source.length,
    *read() {
      for (let i = 0; i < source.length; i += PIECE_LENGTH) yield source.slice(i, i + PIECE_LENGTH);
    },
  };
}

export function formatOf(name: string): ModuleFormat {
  if (name.endsWith('.json')) return 'json';
  if (name.endsWith('.wasm')) return 'wasm';
  return /\.c[jt]s$/.test(name) ? 'commonjs' : 'module';
}

/** V8 takes a byte-order mark for a space, and then refuses a shebang after it. */
export const withoutMark = (text: string): string => (text[0] === '\ufeff' ? text.slice(1) : text);

const TYPESCRIPT = ['.ts', '.cts', '.mts', '.tsx'];
const JSX = ['.jsx', '.tsx'];

export function unitOf(name: string, source: string, format: Unit['format']): Unit {
  // Node aborts if it must compile a regular expression with its stack nearly full, as nested calls can have it.
  const extension = name.slice(name.lastIndexOf('.') >>> 0);
  const [typescript, jsx] = [TYPESCRIPT.includes(extension), JSX.includes(extension)];
  return { name, source: withoutMark(source), format, typescript, jsx };
}

/** @internal The module for `specifier`, if it takes one step. Otherwise the engine asks, and hears why. */
export function shortUnitOf(modules: StockResolver, specifier: string): Unit | undefined {
  try {
    const name = modules.resolve(specifier, '', 'import');
    const loaded = modules.load(name);
    if (!loaded || unread.has(loaded)) return undefined;
    return unitOf(name, loaded.source, loaded.format ?? formatOf(name));
  } catch {
    return undefined;
  }
}

export function notFound(specifier: string, referrer?: string, reason?: string): Error {
  const from = referrer === undefined ? '' : ` from '${referrer}'`;
  const message = `Cannot find module '${specifier}'${from}${reason ? `: ${reason}` : ''}`;
  return Object.assign(new Error(message), { code: 'ERR_MODULE_NOT_FOUND' });
}

/** For a module that may well exist. `code` is Node's, where it has one. */
export function refused(code: string, specifier: string, referrer: string, reason: string): Error {
  const message = `Cannot load '${specifier}' from '${referrer}': ${reason}`;
  return Object.assign(new Error(message), { code });
}
