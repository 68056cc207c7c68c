// Weak references that let go within a synchronous loop. See binding/weak-table.cc.
import { binding } from '../addon/binding';
import { now } from '../base/clock';

interface WeakBinding {
  newWeakTable(): object;
  setWeak(table: object, slot: number, value: object | undefined): void;
  getWeak(table: object, slot: number): object | undefined;
  collectGarbage(): void;
}

const native = () => binding() as unknown as WeakBinding;

/** The time that a tenant can have saved up for collections. */
const MOST_CREDIT_MS = 1000;
/** How many times over a collection is paid for if it has freed little. */
const PENALTY = 20;

export class WeakTable {
  readonly #table = native().newWeakTable();
  readonly #free: number[] = [];
  #size = 0;
  /** Collections may take the time since then. */
  #paidUntil = -Infinity;

  /** Returns the slot. */
  add(value: object): number {
    const slot = this.#free.pop() ?? this.#size++;
    native().setWeak(this.#table, slot, value);
    return slot;
  }

  get(slot: number): object | undefined {
    return native().getWeak(this.#table, slot);
  }

  delete(slot: number): void {
    native().setWeak(this.#table, slot, undefined);
    this.#free.push(slot);
  }

  /**
   * Has Node collect its garbage, unless this table has had its share of time for that. `sweep` then
   * says whether it was worth it.
   */
  collect(sweep: () => boolean): void {
    const start = now();
    if (start < this.#paidUntil) return;
    native().collectGarbage();
    const share = sweep() ? 2 : PENALTY;
    this.#paidUntil = Math.max(this.#paidUntil, start - MOST_CREDIT_MS) + share * (now() - start);
  }
}
