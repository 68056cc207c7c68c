// Ready tenants, each reset after every use.
import { DonkyError } from '../base/errors';
import { lend } from './loan';
import { COUNT, FUNCTION, type Rule, check, checkOptions } from '../base/check';
import { TENANT_RULES, type TenantOptions } from './options';
import { Member, Pool, ownTurn } from './pool';
import { type Create, Template } from './template';
import { START, Tenant } from './tenant';

export interface PoolOptions extends TenantOptions {
  /** The most tenants at a time; 4 by default. Further runs wait. */
  size?: number | undefined;
  /**
   * Loads the libraries that each run begins with. It runs once, and the tenants are clones. Where
   * a tenant cannot be cloned, it runs for each.
   */
  setup?: ((tenant: Tenant) => unknown) | undefined;
}

const RULES: Record<keyof PoolOptions, Rule> = { ...TENANT_RULES, size: COUNT, setup: FUNCTION };

export class TenantPool {
  readonly #options: TenantOptions;
  readonly #setup: PoolOptions['setup'];
  readonly #size: number;
  /** A run that gets a new member starts it, and so is the one to hear if that fails. */
  readonly #pool: Pool<Member, (member: Member) => void> = new Pool(
    (resume, member) => {
      member.jobs++;
      resume(member);
    },
    () => (this.#pool.members.size < this.#size ? new Member(this.#pool, 'fresh') : undefined),
  );
  readonly #template = new Template('always');
  #disposed = false;

  /** Tenants are made as they are needed, or all at once by `warm()`. */
  constructor(options: PoolOptions = {}) {
    checkOptions(options, RULES);
    const { size = 4, setup, ...rest } = options;
    this.#size = size;
    this.#setup = setup;
    // A checkpoint must wait for them, and a reset after them is slower.
    const backgroundThreads = rest.backgroundThreads ?? (rest.snapshot ? undefined : 0);
    this.#options = { ...rest, backgroundThreads };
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
    check('The argument', use, FUNCTION);
    const member = await new Promise<Member>((resume) => {
      this.#pool.waiting.add(resume);
      this.#pool.advance();
    });
    if (!member.tenant && !this.#disposed) await ownTurn();
    // Something outside may have killed a tenant's process while it was idle.
    if (this.#disposed || member.tenant?.disposed) {
      member.stop('died');
      if (!this.#disposed) return this.run(use);
      throw new DonkyError('ERR_DONKY_DISPOSED', 'The pool has been disposed');
    }
    const setUp = (tenant: Tenant) => this.#setup && lend(tenant, this.#setup);
    const create: Create = (snapshot) => Tenant[START](snapshot ? { snapshot } : this.#options);
    const tenant = member.tenant ?? (await member.start(this.#template, create, setUp));
    try {
      // A reset to the borrower's own checkpoint would keep its data for the next.
      return await lend(tenant, use, member.retire.bind(member));
    } finally {
      await member.release();
    }
  }

  /** Ends every tenant, including those that are lent. */
  dispose(): void {
    this.#disposed = true;
    for (const member of [...this.#pool.members]) member.stop('closed');
    this.#template.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
