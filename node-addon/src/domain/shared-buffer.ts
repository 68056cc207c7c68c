import { constants } from 'node:buffer';
import { type DomainHandle, type Failure, binding, orThrow } from '../addon/binding';
import { retrying } from '../addon/limits';
import { DonkyError } from '../base/errors';
import { check, wholeNumber } from '../base/check';

interface Shared {
  /** Collecting it frees the key and the region. */
  handle: object;
  key: number;
  region: number;
}

/** binding/shared-buffer.cc. */
interface BufferBinding {
  createBuffer(size: number): (Shared & { buffer: ArrayBuffer }) | Failure;
  freeBuffer(handle: object): void;
  assignKey(key: number, domain: number, rights: number): true | Failure;
  freezeRegion(region: number): true | Failure;
  stashRegion(region: number): true | Failure;
  thawRegion(region: number): true | Failure;
}
const native = () => binding() as unknown as BufferBinding;

const LENGTH = wholeNumber(1, Math.min(2 ** 32, constants.MAX_LENGTH));
const RIGHTS = { none: 0, read: 1, write: 3 } as const;

/** Of the buffers that have not been disposed. */
const live = new WeakMap<SharedBuffer, Shared>();

function sharedOf(buffer: SharedBuffer): Shared {
  const shared = live.get(buffer);
  if (shared) return shared;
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
    const { buffer, ...shared } = orThrow(
      retrying(() => native().createBuffer(byteLength)),
      'A shared buffer could not be created',
    );
    live.set(this, shared);
    this.id = BigInt(shared.region);
    this.bytes = new Uint8Array(buffer);
  }

  get disposed(): boolean {
    return !live.has(this);
  }

  /** Until `thaw()`, no domain can write it. */
  freeze(): void {
    orThrow(native().freezeRegion(sharedOf(this).region), 'The buffer could not be frozen');
  }

  /** Until `thaw()`, no domain can read or write it. */
  stash(): void {
    orThrow(native().stashRegion(sharedOf(this).region), 'The buffer could not be stashed');
  }

  thaw(): void {
    orThrow(native().thawRegion(sharedOf(this).region), 'The buffer could not be thawed');
  }

  /** Takes it from every domain. It is safe to call at any time, and again. */
  dispose(): void {
    const shared = live.get(this);
    if (shared) native().freeBuffer(shared.handle);
    live.delete(this);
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
  const granted = native().assignKey(sharedOf(buffer).key, binding().id(domain), RIGHTS[rights]);
  orThrow(granted, 'The buffer could not be shared');
}
