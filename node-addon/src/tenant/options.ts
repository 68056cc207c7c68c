// What users can set, with its checks and defaults.
import { join } from 'node:path';
import { NATIVE_DIRECTORY } from '../addon/binding';
import { FLAG, FUNCTION, type Rule, TEXT, check, wholeNumber } from '../base/check';
import { LEVELS, type TenantConsole } from './console';
import { FETCH, type FetchOptions } from '../http/options';
import { ISOLATIONS, type Isolation } from '../addon/isolation';
import type { CodeCache } from '../modules/code-cache';
import { FORMATS, type ModuleFormat, type ModuleResolver } from '../modules/source';
import { type Snapshot, handleOf } from './snapshot';
import { canonicalLocale, canonicalZone } from './locale';
import { NODE_COMPAT, type NodeCompatOptions } from './node-compat';

/** The key of an option that names another engine, for the containment tests. Not public. */
export const ENGINE = Symbol('engine');

/** The key of an option that is true for a site of the server's. Not public. */
export const FOR_SITE = Symbol('for site');

export function engineOf(options: object): { [ENGINE]: string } {
  const given = (options as { [ENGINE]?: string })[ENGINE];
  return { [ENGINE]: given ?? join(NATIVE_DIRECTORY, 'donky-engine') };
}

export interface TenantOptions {
  /**
   * Makes the tenant a clone of the one that was saved, whose options are then the defaults.
   * `isolation`, `memoryMb`, `protectCode` and `backgroundThreads` cannot differ.
   */
  snapshot?: Snapshot | undefined;
  /** By default the environment variable DONKY_ISOLATION, or else `auto`. */
  isolation?: Isolation | 'auto' | undefined;
  /**
   * Under `keys`, tenants that name the same group share a protection key, so calls among hundreds
   * of them stay fast. Only V8's sandbox then parts them from each other. Other backends ignore it.
   */
  keyGroup?: string | undefined;
  /** One limit for all of the tenant's memory, the engine's own included. 16 to 4096; 128 by default. */
  memoryMb?: number | undefined;
  /** For each call, with all that it starts; 5000 by default. `Infinity` is none. */
  timeoutMs?: number | undefined;
  /** CPU time for one turn, however far off its call's deadline is. By default there is no limit. */
  turnLimitMs?: number | undefined;
  /**
   * Timers and host promises outlive their call. Without `turnLimitMs`, each of their turns then gets
   * the tenant's `timeoutMs` of CPU time, or 5000 if that is `Infinity`.
   */
  background?: boolean | undefined;
  /** The CPU time that a late script has to stop in, or the tenant is ended. 50 by default. */
  graceMs?: number | undefined;
  /** CPU time for all calls together, until a reset. By default there is no limit. */
  cpuBudgetMs?: number | undefined;
  /**
   * Which generated code is unwritable except while V8 writes it. By default `all` where a
   * protection key can guard it, under `keys` or `spaces`, and `wasm` elsewhere.
   */
  protectCode?: 'all' | 'wasm' | false | undefined;
  /**
   * The most threads for V8's compiler and collector, from 0 to 16. They count against the tenant's
   * limits. By default one for each further core, up to 2; and none under `pages` or below 64 MiB.
   */
  backgroundThreads?: number | undefined;
  /** Values are copied, and instances of classes refused. Functions, at any depth, run in the host. */
  globals?: Record<string, unknown> | undefined;
  /**
   * Gets each of the tenant's lines as one string, which may hold any character. By default they go
   * to the host's console with control characters escaped. `false` drops them.
   */
  console?: TenantConsole | false | undefined;
  /**
   * Gets what no call can throw: a stray rejection, a timer's exception, or a DonkyError for work
   * that failed or was dropped after its call had returned. By default each is an `error` line.
   */
  onUnhandledRejection?: ((reason: unknown) => void) | undefined;
  /** The local time of `Date` and `Intl`: an IANA name, such as `Europe/Berlin`. UTC by default. */
  timeZone?: string | undefined;
  /** The default locale of `Intl` and `toLocaleString`, such as `de-DE`. `en-US` by default. */
  locale?: string | undefined;
  /** `Buffer`, `process`, and Node's modules that need no I/O. By default, only with `npmResolver`. */
  nodeCompat?: boolean | NodeCompatOptions | undefined;
  /** Without it, every import fails. */
  modules?: ModuleResolver | undefined;
  codeCache?: CodeCache | undefined;
  /** Without it, there is no `fetch`. */
  fetch?: FetchOptions | undefined;
}

export interface ShareOptions {
  writable?: boolean | undefined;
}

export interface CallOptions {
  /** In place of the tenant's `timeoutMs`. */
  timeoutMs?: number | undefined;
  /** In place of the tenant's `turnLimitMs`. */
  turnLimitMs?: number | undefined;
  /** Stops the call, which then throws the signal's reason. */
  signal?: AbortSignal | undefined;
  /** Holds the result until the call's timers and host promises have finished too. */
  untilIdle?: boolean | undefined;
  /** Lets the result hold the script's functions, which are otherwise a DataCloneError. */
  functions?: boolean | undefined;
}

export interface ImportOptions extends CallOptions {
  /** The name of a global, which gets the module's exports. */
  as?: string | undefined;
}

export interface ModuleOptions extends ImportOptions {
  /** The module's name, from which its imports are resolved. One that ends in `.ts` is TypeScript. */
  filename?: string | undefined;
  format?: ModuleFormat | undefined;
  /** Added to each line number in stacks and errors. It is negative for lines that the host has put first. */
  lineOffset?: number | undefined;
}

export interface EvalOptions extends CallOptions {
  /** The script's name in stack traces. One that ends in `.ts` is TypeScript. */
  filename?: string | undefined;
  /** Returns undefined, for a script whose last value is of no use or cannot be copied. */
  discardResult?: boolean | undefined;
  /** Added to each line number in stacks and errors. It is negative for lines that the host has put first. */
  lineOffset?: number | undefined;
  /** For code written turn by turn: top-level `await`, TypeScript, and variables that can be declared again. */
  repl?: boolean | undefined;
}

const ISOLATION: Rule = {
  type: 'string',
  expected: "'auto', 'keys', 'pages', 'riscv' or 'spaces'",
  holds: (value: Isolation | 'auto') => value === 'auto' || ISOLATIONS.includes(value),
};

const TIME: Rule = {
  type: 'number',
  expected: 'a positive number of milliseconds, or Infinity',
  holds: (value: number) => value > 0,
};

export const CALL_RULES: Record<keyof CallOptions, Rule> = {
  timeoutMs: TIME,
  turnLimitMs: TIME,
  signal: {
    type: 'object',
    expected: 'an AbortSignal',
    holds: (value: object) => value instanceof AbortSignal,
  },
  untilIdle: FLAG,
  functions: FLAG,
};

const LINE_OFFSET = wholeNumber(-1e9, 1e9);

export const IMPORT_RULES: Record<keyof ImportOptions, Rule> = { ...CALL_RULES, as: TEXT };

export const MODULE_RULES: Record<keyof ModuleOptions, Rule> = {
  ...IMPORT_RULES,
  filename: TEXT,
  lineOffset: LINE_OFFSET,
  format: {
    type: 'string',
    expected: "'module', 'commonjs', 'json', 'wasm' or 'detect'",
    holds: (value: ModuleFormat) => FORMATS.includes(value),
  },
};

export const SHARE_RULES: Record<keyof ShareOptions, Rule> = { writable: FLAG };

export const EVAL_RULES: Record<keyof EvalOptions, Rule> = {
  ...CALL_RULES,
  filename: TEXT,
  discardResult: FLAG,
  lineOffset: LINE_OFFSET,
  repl: FLAG,
};

export const TENANT_RULES: Record<keyof TenantOptions, Rule> = {
  isolation: ISOLATION,
  keyGroup: {
    type: 'string',
    expected: 'a name of 1 to 256 characters, with no control character or lone surrogate',
    // Two names that differed only after a NUL, or in a lone surrogate, would be one in UTF-8.
    holds: (value: string) => /^[^\p{Cc}\p{Cs}]{1,256}$/u.test(value),
  },
  memoryMb: wholeNumber(16, 4096),
  timeoutMs: TIME,
  turnLimitMs: TIME,
  background: FLAG,
  graceMs: {
    type: 'number',
    expected: 'a number of milliseconds from 1 to 60000',
    holds: (value: number) => value >= 1 && value <= 60_000,
  },
  cpuBudgetMs: TIME,
  protectCode: {
    type: ['string', 'boolean'],
    expected: "'all', 'wasm' or false",
    holds: (value: string | boolean) => value === 'all' || value === 'wasm' || value === false,
  },
  backgroundThreads: wholeNumber(0, 16),
  globals: { type: 'object', expected: 'an object of names and values' },
  console: {
    type: ['object', 'boolean'],
    expected: `false, or an object with any of the methods ${LEVELS.join(', ')}`,
    holds: (value: TenantConsole | boolean) =>
      typeof value === 'boolean'
        ? !value
        : LEVELS.every((level) => ['undefined', 'function'].includes(typeof value[level])),
  },
  onUnhandledRejection: FUNCTION,
  snapshot: {
    type: 'object',
    expected: 'a Snapshot',
    holds: (value: object) => Boolean(handleOf(value)),
  },
  timeZone: {
    type: 'string',
    expected: "the IANA name of a time zone, such as 'Europe/Berlin'",
    holds: (value: string) => canonicalZone(value) !== undefined,
  },
  locale: {
    type: 'string',
    expected: "the BCP 47 tag of a locale that Intl has, such as 'de-DE'",
    holds: (value: string) => canonicalLocale(value) !== undefined,
  },
  nodeCompat: NODE_COMPAT,
  modules: {
    type: 'object',
    expected: 'an object with the method load, and perhaps resolve',
    holds: (value: Record<string, unknown>) =>
      typeof value.load === 'function' && ['undefined', 'function'].includes(typeof value.resolve),
  },
  codeCache: {
    type: 'object',
    expected: 'a CodeCache',
    holds: (value: object) => 'flush' in value,
  },
  fetch: FETCH,
};

export function defaultIsolation(): Isolation | 'auto' {
  const value = process.env.DONKY_ISOLATION;
  if (!value) return 'auto';
  check('DONKY_ISOLATION', value, ISOLATION);
  return value as Isolation | 'auto';
}
