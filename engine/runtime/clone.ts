// structuredClone, and the errors for what cannot be copied to the host.
// Globals: structuredClone
import { type Step, hiddenState, withPath } from '../../protocol/refusal';
import { findPath } from './clone/path';
import { checkTransfer, copyOf, transfer } from './clone/web';
import { domError, isObject, requireArguments, toDictionary, toSequence } from './shared/idl';

const FUNCTION_HINT = ' The option `functions: true` lets a result hold functions.';

const cloneError = (message: string): Error => domError('DataCloneError', message);

export function toTransferList(given: unknown): object[] {
  if (given === undefined) return [];
  return toSequence(given, 'The transfer list', (item) => {
    if (isObject(item)) return item;
    throw new TypeError('Only an object can be transferred.');
  });
}

/** Returns the copy, and what each of `list` has become. */
function clone(
  value: unknown,
  list: object[],
  refuse: (reason: string) => Error,
): [unknown, object[]] {
  const objects = list.slice();
  const indices = list.length === 0 ? undefined : new Map(list.map((each, i) => [each, i]));
  if (indices && indices.size < list.length) {
    throw cloneError('An object is in the transfer list twice.');
  }
  const copy = (object: object): number => {
    const index = indices?.get(object);
    if (index !== undefined) return index;
    const made = copyOf(object);
    if (typeof made === 'string') throw refuse(made);
    return objects.push(made) - 1;
  };
  const finish = (): object[] => {
    // A getter may have run since the first check. Nothing is transferred unless all can be.
    checkTransfer(list);
    list.forEach((each, index) => (objects[index] = transfer(each)));
    return objects;
  };
  checkTransfer(list);
  return [engine.clone(value, list, copy, finish, refuse), objects.slice(0, list.length)];
}

/** The HTML standard's "structured serialize with transfer", and its reverse. */
export function cloneWithTransfer(value: unknown, list: object[]): [unknown, object[]] {
  const isRefused = (part: unknown, reason: string): boolean => {
    let given: string | undefined;
    try {
      if (!list.includes(part as object)) clone(part, [], (why) => new Error((given = why)));
    } catch {
      // Only the reason matters.
    }
    return given === reason;
  };
  return clone(value, list, (reason) => {
    const steps = findPath(value, (part) => isRefused(part, reason));
    return cloneError(withPath(reason, 'value', steps));
  });
}

export function structuredClone<T>(value: T, options: unknown = undefined): T {
  requireArguments(arguments.length, 1);
  return cloneWithTransfer(value, toTransferList(toDictionary(options).transfer))[0] as T;
}

/** For engine/value-writer.cc, whose `refusal_` the second argument is. */
export function newRefusal(root: string, refusal: [unknown, unknown, ...Step[]]): Error {
  const [value, thrown, ...steps] = refusal;
  const reason =
    thrown instanceof Error
      ? thrown.message
      : hiddenState(engine.webClassOf(value as object) ?? '');
  const hint = typeof value === 'function' && root === 'result' ? FUNCTION_HINT : '';
  return cloneError(withPath(reason, root, steps.reverse(), hint));
}

/** Likewise: what a DOMException has only as getters. */
export function fieldsOf({ name, message, code }: Error & { code?: number }): object {
  return { __proto__: null, name, message, code };
}
