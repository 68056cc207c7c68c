// What `node:assert` needs beyond the lib/ of Node 20.
import { toBytes } from '../shared/idl';
import { lib, nodeError } from './lib';

/** The brackets in code, and what may hold brackets that do not count. */
const TOKEN = /[()]|\/\/.*|\/\*[^]*?\*\/|(["'`])(?:\\[^]|[^\\])*?\1/g;

/** The message of a failed `assert.ok` that was given none. */
export function describeFailedCall(): string | undefined {
  const [source, position] = engine.callerSource() ?? ['', 0];
  const before = source.slice(Math.max(0, position - 100), position);
  const start = position - (/(?:[\w$][\w$.]*)?$/.exec(before)?.[0].length ?? 0);
  const code = source.slice(start, start + 2500);
  if (!/^[\w$.]+\s*\(/.test(code)) return undefined;
  let depth = 0;
  for (const token of code.matchAll(TOKEN)) {
    if (token[0] === '(') depth++;
    if (token[0] !== ')' || --depth > 0) continue;
    const indent = /(?:^|\n)([ \t]*)[^\n]*$/.exec(before)?.[1] ?? '';
    const call = code.slice(0, token.index + 1).replaceAll(`\n${indent}`, '\n  ');
    return `The expression evaluated to a falsy value:\n\n  ${call}\n`;
  }
  return undefined;
}

type Fields = Record<PropertyKey, unknown>;
type Test = (actual: unknown, expected: unknown) => boolean;

const isObject = (value: unknown): value is Fields => typeof value === 'object' && value !== null;
const tagOf = (value: object): string => Object.prototype.toString.call(value);
const isEnumerable = (object: object, key: PropertyKey): boolean =>
  Object.prototype.propertyIsEnumerable.call(object, key);

/** Whether `actual` has a match for each of `expected`, in the same order. */
function hasInOrder(
  actual: ArrayLike<unknown>,
  expected: ArrayLike<unknown>,
  matches: Test,
): boolean {
  let found = 0;
  for (let i = 0; i < actual.length && found < expected.length; i++) {
    if (matches(actual[i], expected[found])) found++;
  }
  return found === expected.length;
}

/** Whether `actual` has a match of its own for each of `expected`. */
function hasAll(actual: unknown[], expected: unknown[], matches: Test): boolean {
  return expected.every((wanted) => {
    const index = actual.findIndex((each) => matches(each, wanted));
    if (index >= 0) actual.splice(index, 1);
    return index >= 0;
  });
}

function hasContents(actual: Fields, expected: Fields, matches: Test): boolean {
  const types = lib('internal/util/types');
  const is = (name: string): boolean => types[`is${name}`]?.(expected) ?? false;
  const items = (from: unknown): unknown[] => [...(from as Iterable<unknown>)];
  if (Array.isArray(expected)) return hasInOrder(actual as never, expected, matches);
  if (is('TypedArray')) return hasInOrder(actual as never, expected as never, Object.is);
  if (is('AnyArrayBuffer') || is('DataView')) {
    return hasInOrder(toBytes(actual), toBytes(expected), Object.is);
  }
  if (is('Set')) return hasAll(items(actual), items(expected), matches);
  if (is('Map')) {
    const samePair = (a: unknown, b: unknown): boolean =>
      [0, 1].every((i) => matches((a as unknown[])[i], (b as unknown[])[i]));
    return hasAll(items(actual), items(expected), samePair);
  }
  if (is('NativeError')) {
    return ['name', 'message', 'cause', 'errors'].every(
      (key) => (expected[key] ?? '') === '' || matches(actual[key], expected[key]),
    );
  }
  if (is('Date') || is('BoxedPrimitive')) return Object.is(actual.valueOf(), expected.valueOf());
  if (is('RegExp')) return actual.source === expected.source && actual.flags === expected.flags;
  if (tagOf(expected) === '[object URL]') return actual.href === expected.href;
  if (is('WeakMap') || is('WeakSet') || is('Promise')) return false;
  if (!/Key(?:Object)?\]$/.test(tagOf(expected))) return true;
  return lib('internal/util/comparisons').isDeepStrictEqual(actual, expected);
}

function isPartOf(whole: unknown, part: unknown): boolean {
  /** The pairs that are being compared. One that comes round again is taken to match. */
  const open: [unknown, unknown][] = [];
  const matches: Test = (actual, expected) => {
    if (Object.is(actual, expected)) return true;
    if (!isObject(actual) || !isObject(expected) || tagOf(actual) !== tagOf(expected)) return false;
    if (open.some(([a, b]) => a === actual && b === expected)) return true;
    open.push([actual, expected]);
    const keys =
      Array.isArray(expected) || ArrayBuffer.isView(expected)
        ? engine.inspectKeys(expected, false, false)
        : Reflect.ownKeys(expected).filter((key) => isEnumerable(expected, key));
    const result =
      hasContents(actual, expected, matches) &&
      keys.every(
        (key) => isEnumerable(actual, key) && matches(actual[key], expected[key as never]),
      );
    open.pop();
    return result;
  };
  return matches(whole, part);
}

export function partialDeepStrictEqual(...args: unknown[]): void {
  if (args.length < 2) throw nodeError('ERR_MISSING_ARGS', 'actual', 'expected');
  const [actual, expected, given] = args;
  if (isPartOf(actual, expected)) return;
  if (given instanceof Error) throw given;
  const show = (value: unknown): string => engine.use('inspect', 'inspect')(value, { depth: 10 });
  const heading = 'Expected values to be partially and strictly deep-equal:';
  const error = new (lib('internal/assert/assertion_error'))({
    actual,
    expected,
    message: given ?? `${heading}\n\n${show(actual)}\n\nshould contain\n\n${show(expected)}\n`,
    operator: 'partialDeepStrictEqual',
    stackStartFn: partialDeepStrictEqual,
  });
  throw Object.assign(error as Error, { generatedMessage: given === undefined });
}
