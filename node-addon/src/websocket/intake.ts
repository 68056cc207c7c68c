// Bounds the messages that the host holds for one tenant, from all its clients together.
//
// Over the budget, clients with large messages are not read. If all of them had sent only part of a
// message, none could ever finish. So one at a time, the leader, is read whatever the total.
import type { Account } from '../channel/account';

/** A client is always read while it has less than this here. */
const SMALL_BYTES = 2 ** 16;
const MAX_MESSAGE_BYTES = 32 * 2 ** 20;

export interface Holder {
  /** Tries again to read from the client. */
  resume(): void;
}

const intakes = new WeakMap<Account, Intake>();

export class Intake {
  readonly maxMessageBytes: number;
  readonly #held = new Map<Holder, number>();
  readonly #waiting = new Set<Holder>();
  #leader: Holder | undefined;
  #total = 0;

  private constructor(private readonly account: Account) {
    this.maxMessageBytes = Math.min(Math.floor(account.limit / 8), MAX_MESSAGE_BYTES);
  }

  static of(account: Account): Intake {
    let intake = intakes.get(account);
    if (!intake) intakes.set(account, (intake = new Intake(account)));
    return intake;
  }

  /** If not, `holder` is resumed when it may be. */
  mayRead(holder: Holder): boolean {
    if (!this.#full || (this.#held.get(holder) ?? 0) < SMALL_BYTES) return true;
    if ((this.#leader ??= holder) === holder) return true;
    this.#waiting.add(holder);
    return false;
  }

  /** Whether others wait for `holder` to finish its message. */
  isAwaited(holder: Holder): boolean {
    return this.#leader === holder && this.#waiting.size > 0;
  }

  /** The tenant has taken a message from `holder`, so it is another's turn to lead. */
  finish(holder: Holder): void {
    if (this.#leader === holder) this.#leader = undefined;
  }

  /** Records that `holder` now has `bytes`. */
  set(holder: Holder, bytes: number): void {
    const growth = bytes - (this.#held.get(holder) ?? 0);
    if (bytes > 0) this.#held.set(holder, bytes);
    else this.#held.delete(holder);
    this.#total += growth;
    // No call of the tenant's should wait for a client to finish a message.
    this.account.hold(growth);
    if (bytes < SMALL_BYTES) {
      this.#waiting.delete(holder);
      this.finish(holder);
    }
    for (const next of this.#waiting) {
      if (this.#full && (this.#leader ??= next) !== next) break;
      this.#waiting.delete(next);
      next.resume();
    }
  }

  get #full(): boolean {
    return this.#total > this.account.limit / 4;
  }
}
