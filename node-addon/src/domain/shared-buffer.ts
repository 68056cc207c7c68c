import { constants } from 'node:buffer';
import { type DomainHandle, type Failure, binding, errorOf, orThrow } from '../addon/binding';
import { DonkyError } from '../base/errors';
import { check } from '../base/check';

declare const brand: unique symbol;
interface BufferHandle {
  readonly [brand]: 'buffer';
}

/** binding/shared-buffer.cc. */
interface BufferBinding {
  createBuffer(size: number): { handle: BufferHandle; id: bigint; buffer: ArrayBuffer } | Failure;
  grantBuffer(buffer: BufferHandle, domain: DomainHandle, rights: number): Failure | undefined;
  freezeBuffer(buffer: BufferHandle): Failure | undefined;
  stashBuffer(buffer: BufferHandle): Failure | undefined;
  thawBuffer(buffer: BufferHandle): Failure | undefined;
  freeBuffer(buffer: BufferHandle): void;
}
const native = () => binding() as unknown as BufferBinding;

const MAX_LENGTH = Math.min(2 ** 32, constants.MAX_LENGTH);
const LENGTH = {
  type: 'number',
  expected: `a whole number from 1 to ${String(MAX_LENGTH)}`,
  holds: (length: number) => Number.isInteger(length) && length >= 1 && length <= MAX_LENGTH,
};
const RIGHTS = { none: 0, read: 1, write: 3 } as const;

/** Of the buffers that have not been disposed. */
const handles = new WeakMap<SharedBuffer, BufferHandle>();

function handleOf(buffer: SharedBuffer): BufferHandle {
  const handle = handles.get(buffer);
  if (handle) return handle;
  throw new DonkyError('ERR_DONKY_DISPOSED', 'The shared buffer has been disposed');
}

/**
 * Memory that the host and any number of domains see at once, with no copy. What a domain can write
 * is hostile, and may change between two reads.
 */
export class SharedBuffer {
  /** Its region, which a domain passes to `donky_region_attach()`. */
  readonly id: bigint;
  /** The host's view. It starts as zeros, and stays valid after `dispose()`. */
  readonly bytes: Uint8Array;

  constructor(byteLength: number) {
    check('The length', byteLength, LENGTH);
    const { handle, id, buffer } = orThrow(
      native().createBuffer(byteLength),
      'A shared buffer could not be created',
    );
    handles.set(this, handle);
    this.id = id;
    this.bytes = new Uint8Array(buffer);
  }

  get disposed(): boolean {
    return !handles.has(this);
  }

  /** Until `thaw()`, no domain can write it. */
  freeze(): void {
    const failure = native().freezeBuffer(handleOf(this));
    if (failure) throw errorOf(failure, 'The buffer could not be frozen');
  }

  /** Until `thaw()`, no domain can read or write it. */
  stash(): void {
    const failure = native().stashBuffer(handleOf(this));
    if (failure) throw errorOf(failure, 'The buffer could not be stashed');
  }

  thaw(): void {
    const failure = native().thawBuffer(handleOf(this));
    if (failure) throw errorOf(failure, 'The buffer could not be thawed');
  }

  /** Takes it from every domain. It is safe to call at any time, and again. */
  dispose(): void {
    const handle = handles.get(this);
    if (handle) native().freeBuffer(handle);
    handles.delete(this);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

/**
 * Sets what `domain` may do with `buffer`. The caller keeps `buffer` reachable for as long as the
 * domain needs it, because collecting it disposes it.
 * @internal
 */
export function grant(
  buffer: SharedBuffer,
  domain: DomainHandle,
  rights: keyof typeof RIGHTS,
): void {
  const failure = native().grantBuffer(handleOf(buffer), domain, RIGHTS[rights]);
  if (failure) throw errorOf(failure, 'The buffer could not be shared');
}
