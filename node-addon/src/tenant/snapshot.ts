// What users hold of a snapshot. lifecycle.ts takes one, and starts clones from it.
import { DonkyError } from '../base/errors';
import type { SnapshotHandle } from '../channel/binding';
import { freeSnapshot } from '../channel/engine';

/** It has every real snapshot, and no handle for one that has been disposed. */
const handles = new WeakMap<object, SnapshotHandle | undefined>();

/**
 * A tenant as it was at `tenant.snapshot()`, from which `new Tenant({ snapshot })` starts clones.
 * It outlives that tenant. It is in memory only, and is freed when it is disposed or collected.
 */
export class Snapshot {
  private constructor() {
    throw new TypeError('A Snapshot comes from tenant.snapshot()');
  }

  get disposed(): boolean {
    return handles.get(this) === undefined;
  }

  /** No further clone can start. Those that have started go on. It is safe to call again. */
  dispose(): void {
    const handle = handles.get(this);
    if (!handle) return;
    handles.set(this, undefined);
    freeSnapshot(handle);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

/** @internal */
export function newSnapshot(handle: SnapshotHandle): Snapshot {
  const snapshot = Object.create(Snapshot.prototype) as Snapshot;
  handles.set(snapshot, handle);
  return snapshot;
}

/** @internal Throws for a snapshot that has been disposed, and for any other object. */
export function handleOf(snapshot: object): SnapshotHandle {
  const handle = handles.get(snapshot);
  if (handle) return handle;
  if (!handles.has(snapshot)) {
    throw new TypeError('snapshot must be a Snapshot that tenant.snapshot() gave on this thread');
  }
  throw new DonkyError('ERR_DONKY_DISPOSED', 'The snapshot has been disposed');
}
