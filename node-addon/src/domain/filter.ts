// A domain's system-call filter: what users write, and what the monitor gets.
import { constants as files } from 'node:fs';
import { constants as system } from 'node:os';
import { resolve } from 'node:path';
import {
  type NativeCondition,
  type NativeDecide,
  type NativeFilter,
  domainBinding,
} from './binding';
import { FUNCTION, type Rule, check, checkOptions } from '../base/check';
import { INTEGER, WORD_COUNT } from './words';

/** `null` is anything. A number or a string must be equal. */
export type Condition =
  | null
  | undefined
  | number
  | bigint
  | string
  | { mask: number | bigint; value: number | bigint }
  | { prefix: string }
  | { beneath: string };

/** Allows a call if each argument meets the condition in its place. */
export interface FilterRule {
  /** Such as `openat`. Older calls arrive as their *at forms. */
  syscall: string;
  args?: readonly Condition[] | undefined;
}

export interface SyscallArgument {
  /** 0 for a pointer. */
  value: bigint;
  /** A copy of a path or of data to write. A descriptor has the path that it was opened by. */
  bytes: Uint8Array | undefined;
  /** The same, as UTF-8. */
  text: string | undefined;
}

export interface Syscall {
  name: string;
  args: SyscallArgument[];
}

/** `true` allows the call. Otherwise it fails with the named error or EPERM, or returns `result`. */
export type Verdict = boolean | undefined | `E${string}` | { result: number };

export type FilterFunction = (call: Syscall) => Verdict;

export interface FilterOptions {
  /** Files and folders that the domain may read. */
  read?: readonly string[] | undefined;
  /** Those in which it may also write, create, rename and delete. */
  write?: readonly string[] | undefined;
  rules?: readonly FilterRule[] | undefined;
  /** Asked about each call that the others do not allow. */
  decide?: FilterFunction | undefined;
}

export type Filter = FilterOptions | FilterFunction | readonly FilterRule[];

// donky_match, and DONKY_FILTER_ALLOW.
const Match = { any: 0, bits: 1, string: 2, prefix: 3, beneath: 4 } as const;
const ALLOW = -(2n ** 63n);
export const DENY = BigInt(-system.errno.EPERM);

const TEXT = {
  type: 'string',
  expected: 'a string with no NUL',
  holds: (text: string) => !text.includes('\0'),
};
export const PATH = {
  type: 'string',
  expected: 'a path',
  holds: (path: string) => path !== '' && TEXT.holds(path),
};
const LIST: Rule = { type: 'not a record', expected: 'an array', holds: Array.isArray };
const OPTION_RULES: Record<keyof FilterOptions, Rule> = {
  read: LIST,
  write: LIST,
  rules: LIST,
  decide: FUNCTION,
};
const RULE_RULES: Record<keyof FilterRule, Rule> = {
  syscall: TEXT,
  args: {
    ...LIST,
    expected: 'an array of at most 6 conditions',
    holds: (args: unknown) => Array.isArray(args) && args.length <= WORD_COUNT,
  },
};
const CONDITION = {
  type: 'object',
  expected: 'null, an integer, a string, { mask, value }, { prefix } or { beneath }',
  holds: (value: object) =>
    ['mask,value', 'prefix', 'beneath'].includes(Object.keys(value).sort().join()),
};
const VERDICT = {
  type: ['string', 'object'],
  expected: "true, false, an error's name such as 'ENOENT', or { result }",
  holds: (verdict: string | { result?: unknown }) =>
    typeof verdict === 'string'
      ? Object.hasOwn(system.errno, verdict)
      : Number.isSafeInteger(verdict.result),
};

let known: Map<string, number> | undefined;

function syscalls(): Map<string, number> {
  return (known ??= new Map(Object.entries(domainBinding().syscallNumbers())));
}

function bits(mask: number | bigint, value: number | bigint): NativeCondition {
  check("A condition's mask", mask, INTEGER);
  check("A condition's value", value, INTEGER);
  return { match: Match.bits, mask: BigInt(mask), value: BigInt(value) };
}

function text(match: number, value: string): NativeCondition {
  check("A condition's text", value, TEXT);
  return { match, text: value };
}

function compileCondition(condition: Condition): NativeCondition {
  if (condition === null || condition === undefined) return { match: Match.any };
  if (typeof condition === 'string') return text(Match.string, condition);
  if (typeof condition === 'number' || typeof condition === 'bigint') return bits(-1, condition);
  check('A condition', condition, CONDITION);
  if ('mask' in condition) return bits(condition.mask, condition.value);
  if ('prefix' in condition) return text(Match.prefix, condition.prefix);
  check('A file or folder in a filter', condition.beneath, PATH);
  return text(Match.beneath, resolve(condition.beneath));
}

function compileRule(rule: FilterRule): NativeFilter['rules'][number] {
  check('A rule', rule, { type: 'object', expected: 'an object' });
  checkOptions(rule, RULE_RULES);
  const number = syscalls().get(rule.syscall);
  if (number === undefined) {
    const names = [...syscalls().keys()].sort().join(', ');
    throw new RangeError(`No filter can allow '${rule.syscall}'; the calls are ${names}`);
  }
  return { number, conditions: Array.from(rule.args ?? [], compileCondition) };
}

function rulesToRead(beneath: string): FilterRule[] {
  const place = { beneath };
  const changing = files.O_WRONLY | files.O_RDWR | files.O_CREAT | files.O_TRUNC;
  return [
    { syscall: 'openat', args: [null, place, { mask: changing, value: 0 }] },
    ...['newfstatat', 'faccessat', 'readlinkat'].map((syscall) => ({
      syscall,
      args: [null, place],
    })),
    ...['read', 'pread64', 'getdents64', 'lseek', 'fstat'].map((syscall) => ({
      syscall,
      args: [place],
    })),
  ];
}

function rulesToWrite(beneath: string): FilterRule[] {
  const place = { beneath };
  return [
    ...rulesToRead(beneath),
    ...['openat', 'mkdirat', 'unlinkat'].map((syscall) => ({ syscall, args: [null, place] })),
    { syscall: 'renameat', args: [null, place, null, place] },
    ...['write', 'pwrite64', 'ftruncate', 'fsync', 'fdatasync'].map((syscall) => ({
      syscall,
      args: [place],
    })),
  ];
}

function optionsOf(filter: Filter | null): FilterOptions {
  if (filter === null) return {};
  if (typeof filter === 'function') return { decide: filter };
  if (Array.isArray(filter)) return { rules: filter };
  check('The filter', filter, { type: 'object', expected: 'an object, an array or a function' });
  checkOptions(filter, OPTION_RULES);
  return filter as FilterOptions;
}

function nativeDecide(decide: FilterFunction): NativeDecide {
  const names = new Map([...syscalls()].map(([name, number]) => [number, name]));
  return (number, ...values) => {
    const args = Array.from({ length: WORD_COUNT }, (_, i) => {
      const bytes = values[2 * i + 1] as Buffer | undefined;
      return { value: values[2 * i] as bigint, bytes, text: bytes?.toString() };
    });
    const verdict = decide({ name: names.get(number) ?? '', args });
    if (verdict === true) return ALLOW;
    if (verdict === false || verdict === undefined) return DENY;
    refusePromise('A filter', verdict);
    check("A filter's verdict", verdict, VERDICT);
    return BigInt(
      typeof verdict === 'string'
        ? -system.errno[verdict as keyof typeof system.errno]
        : verdict.result,
    );
  };
}

/** Nobody can wait for it, and its rejection must not end the host. */
export function refusePromise(who: string, result: unknown): void {
  if (!(result instanceof Promise)) return;
  result.catch(() => undefined);
  throw new TypeError(`${who} returned a promise, but must be synchronous`);
}

/** @internal */
export function compileFilter(
  filter: Filter | null,
  owner: number,
): { native: NativeFilter; decide: NativeDecide | undefined } {
  const { read = [], write = [], rules = [], decide } = optionsOf(filter);
  const all = [...read.flatMap(rulesToRead), ...write.flatMap(rulesToWrite), ...rules];
  return {
    native: { rules: all.map(compileRule), owner: decide ? owner : 0 },
    decide: decide && nativeDecide(decide),
  };
}
