// A *shared object* is one that both the runtime and a script use: a built-in, one of the runtime's
// exported classes, or the prototype of either. The runtime sees only its snapshot.
import { bare, propertyIn, snapshotOf } from './originals';

export const sharedKeys = engine.sharedKeys();

function cacheOf(snapshot: Snapshot): NonNullable<Snapshot[5]> {
  return (snapshot[5] ??= { __proto__: null });
}

/** The snapshot's own property, or else the one that it inherits. */
export function find(snapshot: Snapshot, key: PropertyKey): PropertyDescriptor | null {
  const cache = cacheOf(snapshot);
  const cached = cache[key];
  if (cached !== undefined) return cached;
  // A script chooses some keys, and those must not fill the cache.
  if (!sharedKeys[key]) return null;
  const own = propertyIn(snapshot, key);
  const parent = snapshotOf(snapshot[1]);
  return (cache[key] = own ? bare(own) : parent ? find(parent, key) : null);
}

/** Makes `find` give `value`. `original` is not affected. Call it before the first `find`. */
export function substitute(object: object, key: PropertyKey, value: unknown): void {
  cacheOf(snapshotOf(object) as Snapshot)[key] = bare({ value });
}
