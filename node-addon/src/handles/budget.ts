// What a tenant's handles may take of its account. No waiting frees them, so at the bound they fail.
import { DonkyError } from '../base/errors';
import type { Account } from '../channel/account';

/** Estimates of the host's memory for each. */
export const Bytes = { ticket: 16, function: 512, method: 32, call: 3072, stream: 4096 } as const;

export class Budget {
  #used = 0;

  /** `excess` ends the message of the error. */
  constructor(
    private readonly account: Account,
    private readonly limit: number,
    private readonly excess: string,
    private readonly makeRoom?: () => void,
  ) {}

  /** Throws if `times` the limit has been reached. */
  take(bytes: number, times = 1): void {
    if (this.#used >= times * this.limit) this.makeRoom?.();
    if (this.#used >= times * this.limit) {
      throw new DonkyError('ERR_DONKY_LIMIT', `For its memoryMb, the tenant has ${this.excess}`);
    }
    this.adjust(bytes);
  }

  /** Negative `bytes` are given back. */
  adjust(bytes: number): void {
    this.#used += bytes;
    this.account.hold(bytes);
  }
}

export const gone = (what: string): DonkyError =>
  new DonkyError('ERR_DONKY_DISPOSED', `The ${what}`);
