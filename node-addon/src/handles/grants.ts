// The host's functions and objects that one tenant has been given, and how it calls them.
import { types } from 'node:util';
import type { HostFunction } from '../channel/host';
import { gone } from './budget';
import { Exposed, contentsOf } from './expose';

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

const liveWrapperOf = ({ wrappers }: Grant): Exposed | undefined =>
  wrappers?.find(({ disposed }) => !disposed);

export const isRevoked = ({ wrappers }: Grant): boolean =>
  wrappers?.every(({ disposed }) => disposed) ?? false;

/** An async generator returns its iterator at once. */
export const returnsPromises = (fn: unknown): boolean =>
  types.isAsyncFunction(fn) && !types.isGeneratorFunction(fn);

export const revoked = (): Error => gone('host has disposed of this function or object');

/**
 * What the host gets when a script sends an exposed object back. Host code that spreads, merges or
 * prints a script's value would show the object's fields, and code that stores one for others would
 * pass the first wrapper on. This one crosses only to a tenant that has been given the object.
 */
export class Returned extends Exposed {
  static readonly #known = new WeakMap<Grant, Returned>();
  readonly #grant: Grant;

  static of(grant: Grant): Returned {
    const returned = Returned.#known.get(grant) ?? new Returned(grant);
    Returned.#known.set(grant, returned);
    return returned;
  }

  private constructor(grant: Grant) {
    super(grant.value);
    this.#grant = grant;
  }

  override get disposed(): boolean {
    return isRevoked(this.#grant);
  }

  override dispose(): void {
    for (const wrapper of this.#grant.wrappers ?? []) wrapper.dispose();
  }
}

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
    return result === value ? (liveWrapperOf(grant) ?? value) : result;
  };
  return { run, isAsync: returnsPromises(find()) };
}
