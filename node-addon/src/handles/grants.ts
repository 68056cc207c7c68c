// The host's functions and objects that one tenant has been given, and how it calls them.
import { types } from 'node:util';
import type { HostFunction } from '../channel/calls';
import { gone } from './budget';
import { type Exposed, contentsOf } from './expose';

export interface Grant {
  readonly value: object;
  /** Undefined for a function. */
  readonly methods: string[] | undefined;
  /** A function's `this`. */
  readonly holder?: unknown;
  /** The first ticket that it had. */
  identity?: number;
  /** It is revoked once all of them are disposed. A function of `define` has none, and never is. */
  wrappers?: readonly Exposed[];
}

/** A loop may wrap one object afresh each time. */
const MAX_WRAPPERS = 16;

/** Exposed objects that scripts have put in values. The host may pass those on, but never the fields. */
let returned: WeakSet<object> | undefined;

export const noteReturned = (value: object): unknown => (returned ??= new WeakSet()).add(value);
export const wasReturned = (value: object): boolean => returned?.has(value) ?? false;

export const isRevoked = ({ wrappers }: Grant): boolean =>
  wrappers?.every(({ disposed }) => disposed) ?? false;

/** An async generator returns its iterator at once. */
export const returnsPromises = (fn: unknown): boolean =>
  types.isAsyncFunction(fn) && !types.isGeneratorFunction(fn);

export const revoked = (): Error => gone('host has disposed of this function or object');

/** The grant for `exposed`, which is `known` if the tenant should see no difference. */
export function grantOf(exposed: Exposed, known: Grant | undefined): Grant {
  const { value, methods } = contentsOf(exposed);
  if (!known?.wrappers || isRevoked(known) || known.methods?.length !== methods?.length) {
    return { value, methods, wrappers: [exposed] };
  }
  const others = known.wrappers.filter((each) => each !== exposed && !each.disposed);
  known.wrappers = [exposed, ...others.slice(0, MAX_WRAPPERS - 1)];
  return known;
}

/** `index` is hostile. */
export function methodOf(grant: Grant, index: number): HostFunction | undefined {
  const { value, methods, holder } = grant;
  const name = methods?.[index];
  if (methods ? name === undefined : index !== 0) return undefined;
  const find = () => (name === undefined ? value : Reflect.get(value, name)) as () => unknown;
  const run = (args: unknown[]): unknown => {
    if (isRevoked(grant)) throw revoked();
    const result: unknown = Reflect.apply(find(), methods ? value : holder, args);
    // A builder may have `then`, and must not be run for having returned itself.
    return result === value ? (grant.wrappers?.find(({ disposed }) => !disposed) ?? value) : result;
  };
  return { run, isAsync: returnsPromises(find()) };
}
