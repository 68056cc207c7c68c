export type DonkyErrorCode =
  | 'ERR_DONKY_TIMEOUT'
  | 'ERR_DONKY_MEMORY_LIMIT'
  | 'ERR_DONKY_FAULT'
  | 'ERR_DONKY_DISPOSED'
  | 'ERR_DONKY_LIMIT'
  | 'ERR_DONKY_UNSUPPORTED'
  | 'ERR_DONKY_DENIED'
  | 'ERR_DONKY_INVALID'
  | 'ERR_DONKY_BUSY'
  | 'ERR_DONKY_EXIT';

export type Access = 'read' | 'write' | 'execute';

/**
 * A failure of Donky's own. A tenant can throw an error with the same `name` and `code`, but never
 * an instance of this class, so test with `instanceof`.
 */
export class DonkyError extends Error {
  readonly code: DonkyErrorCode;
  /** For a fault on memory: where. */
  declare readonly address?: bigint;
  /** For a fault on memory: what the tenant tried to do there. */
  declare readonly access?: Access;
  /** For ERR_DONKY_EXIT: what the script gave `process.exit()`. */
  declare readonly exitCode?: number;

  static {
    this.prototype.name = 'DonkyError';
  }

  constructor(code: DonkyErrorCode, message: string, fault?: { address: bigint; access: Access }) {
    super(message);
    this.code = code;
    Object.assign(this, fault);
  }
}
