// Ready tenants, each reset after every use.
import { DonkyError } from '../base/errors';
import { Loan } from './loan';
import { COUNT, FUNCTION, type Rule, check, checkOptions } from '../base/check';
import { TENANT_RULES, type TenantOptions } from './options';
import { Semaphore } from '../base/semaphore';
import { Tenant } from './tenant';

export interface PoolOptions extends TenantOptions {
  /** The most tenants at a time; 4 by default. Further runs wait. */
  size?: number | undefined;
  /** Loads the libraries of a new tenant, before its checkpoint. */
  setup?: ((tenant: Tenant) => unknown) | undefined;
}

const POOL_RULES: Record<keyof PoolOptions, Rule> = {
  ...TENANT_RULES,
  size: COUNT,
  setup: FUNCTION,
};

const disposed = (): DonkyError =>
  new DonkyError('ERR_DONKY_DISPOSED', 'The pool has been disposed');

export class TenantPool {
  readonly #options: TenantOptions;
  readonly #setup: PoolOptions['setup'];
  readonly #size: number;
  readonly #all = new Set<Tenant>();
  readonly #ready: Tenant[] = [];
  readonly #places: Semaphore;
  #disposed = false;

  /** Tenants are made as they are needed, or all at once by `warm()`. */
  constructor(options: PoolOptions = {}) {
    checkOptions(options, POOL_RULES);
    const { size = 4, setup, ...rest } = options;
    this.#size = size;
    this.#places = new Semaphore(size);
    this.#setup = setup;
    // A checkpoint must wait for them, and a reset after them is slower.
    this.#options = { ...rest, backgroundThreads: rest.backgroundThreads ?? 0 };
  }

  /** Makes and sets up every tenant now. Rejects if `setup` does. */
  async warm(): Promise<void> {
    await Promise.all(Array.from({ length: this.#size }, () => this.run(() => undefined)));
  }

  /**
   * Lends `use` a tenant that is as `setup` left it, until its promise settles. From then on, the
   * object that `use` was given behaves as a tenant that has been disposed.
   */
  async run<T>(use: (tenant: Tenant) => T | PromiseLike<T>): Promise<T> {
    check('The argument', use, { type: 'function', expected: 'a function' });
    return this.#places.hold(async () => {
      if (this.#disposed) throw disposed();
      const tenant = this.#takeReady() ?? (await this.#create());
      const loan = new Loan(tenant);
      try {
        return await use(loan.tenant);
      } finally {
        loan.end();
        // A reset would keep this borrower's data for the next.
        if (loan.checkpointed) this.#discard(tenant);
        else this.#recycle(tenant);
      }
    });
  }

  /** Ends every tenant, including those that are lent. */
  dispose(): void {
    this.#disposed = true;
    for (const tenant of this.#all) this.#discard(tenant);
    this.#ready.length = 0;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** Something outside may have killed a tenant's process while it waited. */
  #takeReady(): Tenant | undefined {
    let tenant;
    while ((tenant = this.#ready.pop())?.disposed) this.#discard(tenant);
    return tenant;
  }

  async #create(): Promise<Tenant> {
    const tenant = new Tenant(this.#options);
    this.#all.add(tenant);
    const loan = new Loan(tenant);
    try {
      try {
        await this.#setup?.(loan.tenant);
      } finally {
        loan.end();
      }
      tenant.checkpoint();
      // So that the first user has the whole CPU budget too.
      tenant.reset();
      return tenant;
    } catch (error) {
      this.#discard(tenant);
      throw error;
    }
  }

  #recycle(tenant: Tenant): void {
    try {
      tenant.reset();
      this.#ready.push(tenant);
    } catch {
      // It has ended, as its user has heard. A later run makes another.
      this.#discard(tenant);
    }
  }

  #discard(tenant: Tenant): void {
    tenant.dispose();
    this.#all.delete(tenant);
  }
}
