// One memory budget for all workers, with the rules that serve/memory-budget.ts has for one process.
// Workers report their instances after each sweep, and ask before they start one.
import { now } from '../../base/clock';
import type { InstanceState } from './link';

/** A worker, as the budget sees it. */
export interface Holder {
  /** Whether it has yet to answer something that it was asked a while ago. */
  readonly stalled: boolean;
  /** Settles when the worker has stopped these and reported the rest, or has stalled or gone. */
  evict(idle: number[], busy: number[]): Promise<unknown>;
}

interface Entry {
  holder: Holder;
  id: number;
  bytes: number;
  /** Undefined if it is busy. */
  lastUsed: number | undefined;
}

const sumOf = (entries: Entry[]): number => entries.reduce((sum, { bytes }) => sum + bytes, 0);

export class PrimaryBudget {
  readonly #held = new Map<Holder, Map<number, Entry>>();
  readonly #keptBytes = new Map<Holder, number>();
  #bytes = 0;
  /** One eviction runs at a time, so that two do not count on the same room. */
  #turn: Promise<unknown> = Promise.resolve();
  #enforcing = false;

  constructor(private readonly maxBytes: number) {}

  join(holder: Holder): void {
    this.#held.set(holder, new Map());
  }

  leave(holder: Holder): void {
    this.update(holder, []);
    this.#held.delete(holder);
    this.#keptBytes.delete(holder);
  }

  async admit(holder: Holder, id: number, bytes: number): Promise<boolean> {
    const take = (): boolean => {
      const entries = this.#held.get(holder);
      if (!entries || this.#bytes + bytes > this.maxBytes) return false;
      entries.set(id, { holder, id, bytes, lastUsed: undefined });
      this.#bytes += bytes;
      return true;
    };
    return take() || this.#inTurn(() => this.#evictIdle(bytes, take));
  }

  /** An instance that has not been admitted does not count. */
  update(holder: Holder, states: InstanceState[], keptBytes = 0): void {
    const before = this.#held.get(holder);
    if (!before) return;
    const after = new Map<number, Entry>();
    const time = now();
    for (const [id, bytes, idleMs] of states) {
      const lastUsed = idleMs === null ? undefined : time - idleMs;
      if (before.has(id)) after.set(id, { holder, id, bytes, lastUsed });
    }
    this.#held.set(holder, after);
    this.#bytes += sumOf([...after.values()]) - sumOf([...before.values()]);
    this.#bytes += keptBytes - (this.#keptBytes.get(holder) ?? 0);
    this.#keptBytes.set(holder, keptBytes);
    if (this.#bytes <= this.maxBytes || this.#enforcing) return;
    this.#enforcing = true;
    void this.#inTurn(() => this.#enforce()).then(() => (this.#enforcing = false));
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(work);
    this.#turn = result;
    return result;
  }

  #entries(): Entry[] {
    return [...this.#held.values()].flatMap((entries) => [...entries.values()]);
  }

  /** Retires the least recently used, to leave room for `bytes`, until `done` or none is left. */
  async #evictIdle(bytes: number, done: () => boolean): Promise<boolean> {
    if (done()) return true;
    // What was busy at the last report may be idle by now, and smaller than its estimate.
    const answering = [...this.#held.keys()].filter(({ stalled }) => !stalled);
    await Promise.all(answering.map((holder) => holder.evict([], [])));
    while (!done()) {
      let excess = this.#bytes + bytes - this.maxBytes;
      const idle = this.#entries()
        .filter(({ holder, lastUsed }) => lastUsed !== undefined && !holder.stalled)
        .sort((a, b) => (a.lastUsed ?? 0) - (b.lastUsed ?? 0));
      const chosen = new Map<Holder, number[]>();
      for (const { holder, id, bytes: freed } of idle) {
        if (excess <= 0) break;
        excess -= freed;
        if (!chosen.get(holder)?.push(id)) chosen.set(holder, [id]);
      }
      if (chosen.size === 0) return false;
      await Promise.all([...chosen].map(([holder, ids]) => holder.evict(ids, [])));
    }
    return true;
  }

  async #enforce(): Promise<void> {
    while (!(await this.#evictIdle(0, () => this.#bytes <= this.maxBytes))) {
      // A request is not ended for memory that a stalled worker will give up when it answers.
      const entries = this.#entries();
      const busy = entries.filter(({ lastUsed }) => lastUsed === undefined);
      const idleBytes = sumOf(entries) - sumOf(busy);
      if (busy.length === 0 || this.#bytes - idleBytes <= this.maxBytes) return;
      const { holder, id } = busy.reduce((a, b) => (b.bytes > a.bytes ? b : a));
      if (holder.stalled) return;
      await holder.evict([], [id]);
    }
  }
}
