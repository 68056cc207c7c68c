// The host's stand-ins for a tenant's functions and streams. It holds them weakly.
import { type Budget, Bytes } from './budget';
import { WeakTable } from './weak-table';

export interface Import {
  readonly ticket: number;
  /** Its identity, as text: a tenant could choose numbers that collide in a Map. */
  readonly key: string;
  readonly slot: number;
  readonly bytes: number;
  /** It has been disposed or collected, or has ended. */
  closed: boolean;
  /** Messages that name it and that the tenant may not have read. The ticket is kept for them. */
  uses: number;
}

const LEAST_TO_SWEEP = 1024;

const keyOf = (identity: number): string => `#${String(identity)}`;

/** Each object is garbage from the start, so this hears of each of Node's full collections. */
const collections = new FinalizationRegistry<WeakRef<Imports>>((imports) => {
  imports.deref()?.afterCollection();
});

export class Imports {
  readonly #all = new Set<Import>();
  readonly #byKey = new Map<string, Import>();
  readonly #standIns = new WeakTable();
  #released: number[] = [];
  #nextSweep = LEAST_TO_SWEEP;
  /** Since the last sweep. */
  #added = 0;
  #watching = false;

  /** `onRelease` is told that there are tickets to give back. */
  constructor(
    private readonly budget: Budget,
    private readonly onRelease: () => void,
  ) {}

  /** The stand-in with this identity, if there is one. */
  find(identity: number): object | undefined {
    const known = this.#byKey.get(keyOf(identity));
    return known && this.#standIns.get(known.slot);
  }

  /** `standIn` must not be reachable from the record. */
  add(ticket: number, identity: number, bytes: number, standIn: object): Import {
    if (this.#all.size >= this.#nextSweep) this.sweep();
    this.budget.take(bytes);
    const [key, slot] = [keyOf(identity), this.#standIns.add(standIn)];
    const record = { ticket, key, slot, bytes, closed: false, uses: 0 };
    this.#all.add(record);
    this.#added++;
    this.#byKey.set(key, record);
    this.#watch();
    return record;
  }

  /** For a ticket that has no stand-in of its own. */
  giveBack(ticket: number): void {
    this.budget.take(Bytes.ticket);
    this.#released.push(ticket);
    this.onRelease();
  }

  close(record: Import): void {
    record.closed = true;
    if (this.#byKey.get(record.key) === record) this.#byKey.delete(record.key);
    if (record.uses > 0 || !this.#all.delete(record)) return;
    this.#standIns.delete(record.slot);
    this.budget.adjust(Bytes.ticket - record.bytes);
    this.#released.push(record.ticket);
    this.onRelease();
  }

  /** Keeps the ticket until the function that it returns is called. */
  use(record: Import): () => void {
    record.uses++;
    return () => {
      if (--record.uses === 0 && record.closed) this.close(record);
    };
  }

  /** Closes those that have been collected. Returns whether that was a good part of them. */
  sweep(): boolean {
    const { size } = this.#all;
    this.#added = 0;
    for (const record of this.#all) if (!this.#standIns.get(record.slot)) this.close(record);
    this.#nextSweep = this.#all.size + Math.max(this.#all.size >> 2, LEAST_TO_SWEEP);
    return size - this.#all.size > size / 8;
  }

  /** For when the account is short of room, or the tenant is. Any one function may be what fills that. */
  makeRoom(needsAll = false): void {
    // Node may have collected enough by itself.
    if (!needsAll && this.#added > this.#all.size / 16 && this.sweep()) return;
    if (this.#all.size > 0) this.#standIns.collect(() => this.sweep());
  }

  afterCollection(): void {
    this.#watching = false;
    this.sweep();
    this.#watch();
  }

  takeReleased(): number[] {
    const released = this.#released;
    this.#released = [];
    this.budget.adjust(-Bytes.ticket * released.length);
    return released;
  }

  tickets(): number[] {
    return Array.from(this.#all, ({ ticket }) => ticket);
  }

  clear(): void {
    for (const record of this.#all) {
      record.uses = 0;
      this.close(record);
    }
    this.takeReleased();
  }

  #watch(): void {
    if (this.#watching || this.#all.size === 0) return;
    this.#watching = true;
    collections.register({}, new WeakRef(this));
  }
}
