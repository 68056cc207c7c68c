// Node's `dispatcher` option. The host makes the connections, so a dispatcher cannot. But some SDKs
// always pass one, which only changes the timeouts and hands the request to Node's global dispatcher.
import type { Fields, Timeouts } from '../../protocol/http';
import { getField, namesIn } from './http/fields';

type Members = Record<string, unknown>;

const GLOBALS = [1, 2].map((version) => Symbol.for(`undici.globalDispatcher.${String(version)}`));
const REFUSAL = 'dispatcher may only change timeouts and call the global one: the host connects.';

/** Runs `action` while `value` is the global dispatcher. */
function withGlobal(value: object, action: () => void): void {
  const saved = GLOBALS.map((key) => ({
    key,
    was: Object.getOwnPropertyDescriptor(globalThis, key),
  }));
  try {
    for (const { key, was } of saved) {
      Reflect.defineProperty(globalThis, key, { value, configurable: was?.configurable ?? true });
    }
    action();
  } finally {
    for (const { key, was } of saved) {
      if (was) Reflect.defineProperty(globalThis, key, was);
      else Reflect.deleteProperty(globalThis, key);
    }
  }
}

function isSame(first: Members, second: Members): boolean {
  return [...Object.keys(first), ...Object.keys(second)].every((key) => first[key] === second[key]);
}

function toTimeout(given: unknown): number | undefined {
  if (given === undefined || given === null) return undefined;
  if (typeof given === 'number' && isFinite(given) && given >= 0) return given;
  throw new TypeError("A dispatcher's timeout must be a number of milliseconds.");
}

/** Has `dispatcher` dispatch a request. It throws unless that comes back with only new timeouts. */
export function timeoutsOf(
  dispatcher: unknown,
  method: string,
  url: string,
  fields: Fields,
): Timeouts {
  const [, origin, path] = /^([^/]*\/\/[^/]*)(.*)/.exec(url) ?? [];
  const headersNow = (): Members =>
    Object.fromEntries(namesIn(fields).map((name) => [name, getField(fields, name, ', ')]));
  const headers = headersNow();
  // The body and the handler only stand for the real ones.
  const request = { origin, path, method, headers, body: {} };
  const handler = {};
  const passed: [Members, unknown][] = [];
  const dispatch = (options: object, to: unknown): boolean =>
    passed.push([{ __proto__: null, ...options }, to]) > 0;
  try {
    withGlobal({ dispatch }, () => {
      (dispatcher as { dispatch: typeof dispatch }).dispatch({ ...request }, handler);
    });
  } catch (cause) {
    throw new TypeError(REFUSAL, { cause });
  }
  const [options, to] = passed[0] ?? [];
  if (!options || passed.length > 1 || to !== handler) throw new TypeError(REFUSAL);
  const { headersTimeout, bodyTimeout } = options;
  if (
    !isSame(options, { __proto__: null, ...request, headersTimeout, bodyTimeout }) ||
    !isSame(headers, headersNow()) ||
    Object.keys(handler).length > 0
  ) {
    throw new TypeError(REFUSAL);
  }
  return [toTimeout(headersTimeout), toTimeout(bodyTimeout)];
}
