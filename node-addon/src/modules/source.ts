// Source text, as a resolver gives it and as the engine takes it.
import type { CompiledCode } from '../values/compiled-code';

export const FORMATS = ['module', 'commonjs', 'json', 'detect'] as const;

/** `detect` is CommonJS, unless the text has syntax that only an ES module can. */
export type ModuleFormat = (typeof FORMATS)[number];

export interface ModuleSource {
  source: string;
  /** By default `json` for `.json`, `commonjs` for `.cjs` and `.cts`, and otherwise `module`. */
  format?: ModuleFormat | undefined;
}

/** Where a tenant's modules come from. Every argument is the tenant's, and so is hostile. */
export interface ModuleResolver {
  /**
   * Returns the module's one name. By default, a specifier that starts with `./` or `../` is joined
   * to the folder of `referrer`, and any other is the name itself.
   */
  resolve?(
    specifier: string,
    referrer: string,
    kind: 'import' | 'require',
  ): string | PromiseLike<string>;
  /** Gets only names that `resolve` has returned. Undefined means that there is no such module. */
  load(
    name: string,
  ): string | ModuleSource | undefined | PromiseLike<string | ModuleSource | undefined>;
}

/** engine/runtime/modules/compile.ts has the same type. */
export interface Unit {
  name: string;
  source: string;
  format: ModuleFormat | 'script';
  typescript: boolean;
  cache?: CompiledCode;
}

export function formatOf(name: string): ModuleFormat {
  if (name.endsWith('.json')) return 'json';
  return /\.c[jt]s$/.test(name) ? 'commonjs' : 'module';
}

export function unitOf(name: string, source: string, format: Unit['format']): Unit {
  return {
    name,
    // V8 takes a byte-order mark for a space, and then refuses a shebang after it.
    source: source.startsWith('\ufeff') ? source.slice(1) : source,
    format,
    typescript: /\.[cm]?ts$/.test(name),
  };
}

export function notFound(specifier: string, referrer?: string): Error {
  const from = referrer === undefined ? '' : ` from '${referrer}'`;
  return Object.assign(new Error(`Cannot find module '${specifier}'${from}`), {
    code: 'ERR_MODULE_NOT_FOUND',
  });
}
