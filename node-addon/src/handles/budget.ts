// What a tenant's handles may take of its account. No waiting frees them, so at the bound they fail.
import { DonkyError } from '../base/errors';
import type { Account } from '../channel/account';

/** Upper estimates of the host's memory for each. */
export const Bytes = { ticket: 16, function: 512, method: 32, stream: 4096 } as const;

export class Budget {
  constructor(
    private readonly account: Account,
    private readonly makeRoom: () => void,
  ) {}

  /** Throws if the handles have taken half of the account. */
  take(bytes: number): void {
    const { account } = this;
    if (account.held >= account.limit / 2) this.makeRoom();
    if (account.held >= account.limit / 2) {
      throw new DonkyError(
        'ERR_DONKY_LIMIT',
        'The functions and streams that have crossed, with the calls that wait for them, take ' +
          "half of the tenant's memoryMb in the host. Dispose of those that are no longer needed.",
      );
    }
    account.hold(bytes);
  }

  /** Negative `bytes` are given back. */
  adjust(bytes: number): void {
    this.account.hold(bytes);
  }
}

export const gone = (what: string): DonkyError =>
  new DonkyError('ERR_DONKY_DISPOSED', `The ${what}`);
