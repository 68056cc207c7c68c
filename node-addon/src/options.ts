// What users can set, with its checks and defaults.
import { inspect } from 'node:util';
import { LEVELS, type TenantConsole } from './console';
import { ISOLATIONS, type Isolation } from './isolation';

export interface TenantOptions {
  /** By default the environment variable DONKY_ISOLATION, or else `auto`. */
  isolation?: Isolation | 'auto' | undefined;
  /** One limit for all of the tenant's memory, the engine's own included. 16 to 4096; 128 by default. */
  memoryMb?: number | undefined;
  /** For each call; 5000 by default. `Infinity` is none. A tenant that overruns it is ended. */
  timeoutMs?: number | undefined;
  /** Values are copied. Functions, at any depth, run in the host. */
  globals?: Record<string, unknown> | undefined;
  /**
   * Gets each of the tenant's lines as one string, which may hold any character. By default they go
   * to the host's console with control characters escaped. `false` drops them.
   */
  console?: TenantConsole | false | undefined;
  /** Gets the reason of a promise that nothing handled. By default that is an `error` line. */
  onUnhandledRejection?: ((reason: unknown) => void) | undefined;
}

export interface CallOptions {
  /** In place of the tenant's `timeoutMs`. */
  timeoutMs?: number | undefined;
}

export interface EvalOptions extends CallOptions {
  /** The script's name in stack traces. */
  filename?: string | undefined;
  /** Returns undefined, for a script whose last value is of no use or cannot be copied. */
  discardResult?: boolean | undefined;
}

export interface Rule {
  type: string | readonly string[];
  expected: string;
  holds?: (value: never) => boolean;
}

const ISOLATION: Rule = {
  type: 'string',
  expected: "'auto', 'keys', 'pages' or 'spaces'",
  holds: (value: Isolation | 'auto') => value === 'auto' || ISOLATIONS.includes(value),
};

export const CALL_RULES: Record<keyof CallOptions, Rule> = {
  timeoutMs: {
    type: 'number',
    expected: 'a positive number of milliseconds, or Infinity',
    holds: (value: number) => value > 0,
  },
};

export const EVAL_RULES: Record<keyof EvalOptions, Rule> = {
  ...CALL_RULES,
  filename: { type: 'string', expected: 'a string' },
  discardResult: { type: 'boolean', expected: 'true or false' },
};

export const TENANT_RULES: Record<keyof TenantOptions, Rule> = {
  isolation: ISOLATION,
  memoryMb: {
    type: 'number',
    expected: 'a whole number from 16 to 4096',
    holds: (value: number) => Number.isInteger(value) && value >= 16 && value <= 4096,
  },
  ...CALL_RULES,
  globals: { type: 'object', expected: 'an object of names and values' },
  console: {
    type: ['object', 'boolean'],
    expected: `false, or an object with any of the methods ${LEVELS.join(', ')}`,
    holds: (value: TenantConsole | boolean) =>
      typeof value === 'boolean'
        ? !value
        : LEVELS.every((level) => ['undefined', 'function'].includes(typeof value[level])),
  },
  onUnhandledRejection: { type: 'function', expected: 'a function' },
};

function typeOf(value: unknown): string {
  if (typeof value !== 'object') return typeof value;
  return value === null || Symbol.iterator in value ? 'not a record' : 'object';
}

/** Throws a TypeError for the wrong type of value, and a RangeError for the wrong value. */
export function check(name: string, value: unknown, rule: Rule): void {
  const typed = [rule.type].flat().includes(typeOf(value));
  if (typed && (rule.holds?.(value as never) ?? true)) return;
  const shown = inspect(value, {
    depth: 0,
    maxStringLength: 60,
    maxArrayLength: 3,
    breakLength: Infinity,
  });
  const message = `${name} must be ${rule.expected}, not ${shown}`;
  throw typed ? new RangeError(message) : new TypeError(message);
}

export function checkOptions(options: object | undefined, rules: Record<string, Rule>): void {
  if (options === undefined) return;
  check('The options', options, { type: 'object', expected: 'an object' });
  for (const [name, value] of Object.entries(options)) {
    const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
    if (!rule) {
      throw new TypeError(
        `Unknown option '${name}'; the options are ${Object.keys(rules).join(', ')}`,
      );
    }
    if (value !== undefined) check(name, value, rule);
  }
}

export function defaultIsolation(): Isolation | 'auto' {
  const value = process.env.DONKY_ISOLATION;
  if (!value) return 'auto';
  check('DONKY_ISOLATION', value, ISOLATION);
  return value as Isolation | 'auto';
}
