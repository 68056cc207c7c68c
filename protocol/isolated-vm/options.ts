// The options that many methods share. isolated-vm ignores those that it does not know.

export interface TransferOptions {
  copy?: boolean | undefined;
  externalCopy?: boolean | undefined;
  reference?: boolean | undefined;
  promise?: boolean | undefined;
}

export interface RunOptions {
  timeout?: number | undefined;
}

export interface ReleaseOptions {
  release?: boolean | undefined;
}

export interface CallOptions extends RunOptions {
  arguments?: TransferOptions | undefined;
  result?: TransferOptions | undefined;
}

/** TransferOptions as bits. */
export const Transfer = { plain: 0, copy: 1, externalCopy: 2, reference: 4, promise: 8 } as const;

export function transferOf(options: TransferOptions | undefined): number {
  if (!options) return Transfer.plain;
  const transfer =
    (options.copy ? Transfer.copy : 0) |
    (options.externalCopy ? Transfer.externalCopy : 0) |
    (options.reference ? Transfer.reference : 0);
  if (transfer & (transfer - 1)) {
    throw new TypeError('Only one of `copy`, `externalCopy`, or `reference` may be set');
  }
  return options.promise ? transfer | Transfer.promise : transfer;
}

export function timeoutOf(options: RunOptions | undefined): number | undefined {
  const timeout: unknown = options?.timeout;
  if (timeout === undefined || timeout === null) return undefined;
  if (typeof timeout !== 'number' || (timeout | 0) !== timeout) {
    throw new TypeError('`timeout` must be a 32-bit number');
  }
  return timeout > 0 ? timeout : undefined;
}
