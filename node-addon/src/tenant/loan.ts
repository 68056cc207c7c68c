// A pool's tenant outlives each use, and a borrower's code can outlive its turn: the loser of a race,
// a timer, a promise that nobody awaited. So a borrower never holds the tenant itself. It holds a
// stand-in, which is cut off from the tenant when the loan ends.
import { DonkyError } from '../base/errors';
import type { InspectOptions, Inspector } from '../inspector/options';
import type { TenantStats } from './stats';
import { Tenant } from './tenant';

const ASYNC = ['eval', 'call', 'import', 'evalModule'] as const;
const SYNC = [
  ...ASYNC.map((name) => `${name}Sync` as const),
  'define',
  'share',
  'snapshot',
  'checkpoint',
  'reset',
] as const;

/** Lends `tenant` until the promise of `use` settles. */
export async function lend<T>(
  tenant: Tenant,
  use: (tenant: Tenant) => T | PromiseLike<T>,
  onCheckpoint?: () => void,
): Promise<T> {
  /** The tenant, and after the loan its last counts. */
  let held: Tenant | TenantStats = tenant;
  const forward = (
    name: (typeof ASYNC | typeof SYNC)[number] | 'inspect',
    args: unknown[],
  ): unknown => {
    if (!(held instanceof Tenant)) {
      throw new DonkyError('ERR_DONKY_DISPOSED', 'The tenant has been returned to its pool');
    }
    if (name === 'checkpoint') onCheckpoint?.();
    return (held[name] as (...args: unknown[]) => unknown).apply(held, args);
  };
  /** The borrower's debuggers must not see the next borrower. */
  const inspectors: Inspector[] = [];
  const methods: Record<string, unknown> = {
    // It passes `instanceof Tenant`, but has none of a Tenant's private fields for a method to use.
    __proto__: Tenant.prototype,
    get disposed() {
      return !(held instanceof Tenant) || held.disposed;
    },
    stats: () => (held instanceof Tenant ? held.stats() : { ...held }),
    async inspect(options?: InspectOptions) {
      const inspector = await (forward('inspect', [options]) as Promise<Inspector>);
      if (held instanceof Tenant) inspectors.push(inspector);
      else inspector.close();
      return inspector;
    },
    dispose() {
      if (held instanceof Tenant) held.dispose();
    },
  };
  for (const name of SYNC) methods[name] = (...args: unknown[]) => forward(name, args);
  for (const name of ASYNC) methods[name] = async (...args: unknown[]) => await forward(name, args);
  try {
    return await use({ __proto__: methods, isolation: tenant.isolation } as unknown as Tenant);
  } finally {
    held = tenant.stats();
    for (const inspector of inspectors) inspector.close();
  }
}
