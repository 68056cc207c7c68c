// The isolates that a guest makes, and those that they make. Each is a domain of its own, but what it
// takes is charged to its maker's account, its CPU time is its maker's, and it ends with its maker.
import { DonkyError } from '../base/errors';
import { Semaphore } from '../base/semaphore';
import type { Account } from '../channel/account';

/** For one isolate of the host's, at any depth. */
const MAX_DESCENDANTS = 32;

interface Member {
  readonly account: Account;
  readonly alive: boolean;
  readonly cpuMs: number;
  readonly memoryBytes: number;
  dispose(): void;
  overflow(): void;
}

export class Family {
  #children: Set<Family> | undefined;
  #turns: Semaphore | undefined;
  /** What its parent's account holds for it. */
  #charged = 0;
  /** Of its descendants that have ended. */
  #endedCpuMs = 0;

  constructor(
    readonly member: Member,
    readonly parent: Family | undefined,
  ) {
    if (parent) (parent.#children ??= new Set()).add(this);
  }

  /**
   * The descendants' asynchronous operations run one at a time. So they take one more core at most, and
   * only one of them can be growing between two counts.
   */
  get turns(): Semaphore {
    return this.parent?.turns ?? (this.#turns ??= new Semaphore(1));
  }

  /** With its descendants'. */
  get cpuMs(): number {
    let total = this.member.cpuMs + this.#endedCpuMs;
    for (const child of this.#children ?? []) total += child.cpuMs;
    return total;
  }

  /** Throws unless it may have another child. Returns the most that the child's memory limit can be. */
  admit(): number {
    if (this.#root.#size > MAX_DESCENDANTS) {
      const most = String(MAX_DESCENDANTS);
      const message = `An isolate can have made ${most} others that have not been disposed`;
      throw new DonkyError('ERR_DONKY_LIMIT', message);
    }
    return this.member.account.limit;
  }

  /** Whether `other` is this or one of its descendants. */
  includes(other: Family | undefined): boolean {
    return other !== undefined && (other === this || this.includes(other.parent));
  }

  /** Charges what it now takes, and ends it if one of its ancestors has no room for that. */
  count(): void {
    const { member } = this;
    if (this.parent && member.alive && !this.#recharge()) member.overflow();
  }

  /** For when its member has ended. */
  end(): void {
    for (const child of this.#children ?? []) child.member.dispose();
    const { parent } = this;
    if (!parent || !parent.#children?.delete(this)) return;
    parent.#endedCpuMs += this.cpuMs;
    this.#recharge();
  }

  get #root(): Family {
    return this.parent ? this.parent.#root : this;
  }

  get #size(): number {
    let size = 1;
    for (const child of this.#children ?? []) size += child.#size;
    return size;
  }

  /** Returns whether every ancestor has room. */
  #recharge(): boolean {
    const { member, parent } = this;
    if (!parent) return true;
    const { account } = parent.member;
    const bytes = member.alive ? member.memoryBytes + member.account.used : 0;
    account.charge(bytes);
    account.release(this.#charged);
    this.#charged = bytes;
    return parent.#recharge() && account.fits(0);
  }
}
