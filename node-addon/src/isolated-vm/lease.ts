// A guest leaves data in the host in many ways: as the arguments of a function that has not finished,
// behind a handle to that function's result, or as a property that it has set. The host's collector
// cannot be asked what is still alive. So each operation's data has a lease, which whatever could
// keep that data holds, and a lease is charged to the guest's account for as long as it has a holder.
import type { Account } from '../channel/account';

/** For the records of one handle, promise or operation. */
export const ENTRY_BYTES = 512;

export class Lease {
  readonly #held = new Set<Lease>();
  #bytes = ENTRY_BYTES;
  #holders = 0;
  /** The leases of what the guest has written into this lease's objects. */
  #written: WeakMap<object, { leases: Map<string, Lease>; sweepAt: number }> | undefined;

  constructor(
    readonly account: Account,
    bytes = 0,
  ) {
    this.#bytes += bytes;
  }

  add(bytes: number): void {
    this.#bytes += bytes;
    if (this.#holders > 0) this.account.charge(bytes);
  }

  /** Returns the function that lets go. */
  retain(): () => void {
    this.#count(1);
    return () => {
      this.#count(-1);
    };
  }

  hold(other: Lease): void {
    if (other === this || this.#held.has(other)) return;
    this.#held.add(other);
    if (this.#holders > 0) other.#count(1);
  }

  /** For what is read from a property. */
  at(object: object, key: string): Lease {
    return this.#written?.get(object)?.leases.get(key) ?? this;
  }

  /** For a property that has been set, or without `lease` deleted. */
  write(object: object, key: string, lease?: Lease): void {
    const written = this.#written?.get(object) ?? { leases: new Map<string, Lease>(), sweepAt: 0 };
    (this.#written ??= new WeakMap()).set(object, written);
    const { leases } = written;
    // The host may have deleted others.
    const sweep = leases.size >= written.sweepAt;
    for (const each of sweep ? leases.keys() : [key]) {
      const old = leases.get(each);
      if (!old || (each !== key && Object.hasOwn(object, each))) continue;
      leases.delete(each);
      if (this.#held.delete(old) && this.#holders > 0) old.#count(-1);
    }
    if (sweep) written.sweepAt = 1.25 * leases.size;
    if (!lease) return;
    leases.set(key, lease);
    this.hold(lease);
  }

  /** A guest can make a chain of any length, so this does not recurse. */
  #count(change: 1 | -1): void {
    const leases: Lease[] = [this];
    for (const lease of leases) {
      if ((lease.#holders += change) !== Math.max(change, 0)) continue;
      if (change > 0) this.account.charge(lease.#bytes);
      else this.account.release(lease.#bytes);
      for (const each of lease.#held) leases.push(each);
    }
  }
}
