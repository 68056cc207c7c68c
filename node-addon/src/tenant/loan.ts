// A pool's tenant outlives each use, and a borrower's code can outlive its turn: the loser of a race,
// a timer, a promise that nobody awaited. So a borrower never holds the tenant itself. It holds a
// stand-in, which is cut off from the tenant when the loan ends.
import { DonkyError } from '../base/errors';
import type { Isolation } from '../addon/isolation';
import type { TenantStats } from './stats';
import { type CHECKPOINT, type HOST, type LOAD, type RESET, Tenant } from './tenant';

type Args<Name extends keyof Tenant> = Tenant[Name] extends (...args: infer A) => unknown
  ? A
  : never;

export class Loan {
  /** For the borrower. */
  readonly tenant: Tenant;
  /** Whether the borrower has replaced the checkpoint that the pool took. */
  checkpointed = false;
  /** The tenant, and after the loan its last counts. */
  #held: Tenant | TenantStats;

  constructor(tenant: Tenant) {
    this.#held = tenant;
    this.tenant = new LentTenant(this, tenant.isolation) as unknown as Tenant;
  }

  /** Undefined after the loan. */
  get lent(): Tenant | undefined {
    return this.#held instanceof Tenant ? this.#held : undefined;
  }

  stats(): TenantStats {
    return this.#held instanceof Tenant ? this.#held.stats() : { ...this.#held };
  }

  end(): void {
    this.#held = this.stats();
  }
}

/** It passes `instanceof Tenant`, but has none of a Tenant's private fields for a method to use. */
class LentTenant implements Omit<
  Tenant,
  typeof LOAD | typeof HOST | typeof CHECKPOINT | typeof RESET
> {
  readonly #loan: Loan;

  static {
    Object.setPrototypeOf(this.prototype, Tenant.prototype);
  }

  constructor(
    loan: Loan,
    readonly isolation: Isolation,
  ) {
    this.#loan = loan;
  }

  get disposed(): boolean {
    return this.#loan.lent?.disposed ?? true;
  }

  eval(...args: Args<'eval'>): Promise<unknown> {
    return this.#loan.lent?.eval(...args) ?? Promise.reject(returned());
  }

  evalSync(...args: Args<'evalSync'>): unknown {
    return this.#tenant.evalSync(...args);
  }

  call(...args: Args<'call'>): Promise<unknown> {
    return this.#loan.lent?.call(...args) ?? Promise.reject(returned());
  }

  callSync(...args: Args<'callSync'>): unknown {
    return this.#tenant.callSync(...args);
  }

  import(...args: Args<'import'>): Promise<void> {
    return this.#loan.lent?.import(...args) ?? Promise.reject(returned());
  }

  importSync(...args: Args<'importSync'>): void {
    this.#tenant.importSync(...args);
  }

  evalModule(...args: Args<'evalModule'>): Promise<void> {
    return this.#loan.lent?.evalModule(...args) ?? Promise.reject(returned());
  }

  evalModuleSync(...args: Args<'evalModuleSync'>): void {
    this.#tenant.evalModuleSync(...args);
  }

  share(...args: Args<'share'>): void {
    this.#tenant.share(...args);
  }

  checkpoint(): void {
    const tenant = this.#tenant;
    this.#loan.checkpointed = true;
    tenant.checkpoint();
  }

  reset(): void {
    this.#tenant.reset();
  }

  stats(): TenantStats {
    return this.#loan.stats();
  }

  dispose(): void {
    this.#loan.lent?.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  get #tenant(): Tenant {
    const { lent } = this.#loan;
    if (!lent) throw returned();
    return lent;
  }
}

function returned(): DonkyError {
  return new DonkyError('ERR_DONKY_DISPOSED', 'The tenant has been returned to its pool');
}
