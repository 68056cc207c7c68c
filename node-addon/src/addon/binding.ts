// Loads the native binding, and turns its failures into DonkyErrors.
import { join } from 'node:path';
import { DonkyError } from '../base/errors';
import { addonProblem, fileProblem, helperProblem, mountProblem } from './load-failure';
import { DIST_DIRECTORY } from './location';

/** The addon, the engine and the backends' helper programs. */
export const NATIVE_DIRECTORY = join(DIST_DIRECTORY, 'native');

declare const brand: unique symbol;
export interface ImageHandle {
  readonly [brand]: 'image';
}
export interface DomainHandle {
  readonly [brand]: 'domain';
}

/** The monitor's counts. `TenantStats` explains them. */
export interface Counts {
  memoryBytes: number;
  peakMemoryBytes: number;
  systemCalls: number;
  deniedSystemCalls: number;
  cpuNs: number;
}

interface Binding {
  check(isolation: string, helperDirectory: string): true | Failure;
  hasCodeKey(isolation: string, helperDirectory: string): boolean | Failure;
  openImage(path: string): ImageHandle | Failure;
  id(domain: DomainHandle): number;
  stats(domain: DomainHandle): Counts;
  /** The bytes that it takes from the machine, beside the pages that it shares. */
  footprint(domain: DomainHandle): number;
  isAlive(domain: DomainHandle): boolean;
  end(domain: DomainHandle, status: number, message: string): void;
  /** Frees the engines that were started ahead, for any thread. */
  endSpares(): void;
  /** Frees the channels and snapshots that are no longer reachable. */
  freeForgotten(): void;
}

/** A donky_error. */
export interface Failure {
  status: keyof typeof CODES;
  access: 0 | 1 | 2 | 3;
  address: bigint;
  message: string;
}

export const Status = { timeout: 1, memoryLimit: 2, fault: 3, disposed: 4, limit: 5 } as const;
const CODES = {
  1: 'ERR_DONKY_TIMEOUT',
  2: 'ERR_DONKY_MEMORY_LIMIT',
  3: 'ERR_DONKY_FAULT',
  4: 'ERR_DONKY_DISPOSED',
  5: 'ERR_DONKY_LIMIT',
  6: 'ERR_DONKY_UNSUPPORTED',
  7: 'ERR_DONKY_DENIED',
  8: 'ERR_DONKY_INVALID',
  9: 'ERR_DONKY_BUSY',
} as const;
const ACCESSES = [undefined, 'read', 'write', 'execute'] as const;

/**
 * The monitor describes a domain's own end without a subject ("ran past its time limit"), and
 * anything else as a clause, which follows `context`.
 */
export function errorOf(failure: Failure, context: string, subject = 'tenant'): DonkyError {
  const { status, address, message } = failure;
  const access = ACCESSES[failure.access];
  const text =
    status <= Status.disposed
      ? `The ${subject} ${message.trim()}`
      : `${context}: ${helperProblem(message) ?? message}`;
  return new DonkyError(CODES[status], text, access && { address, access });
}

/** `context` and `subject` are as for `errorOf`. */
export function orThrow<T>(result: T | Failure, context: string, subject?: string): T {
  if (typeof result !== 'object' || !result || !('status' in result)) return result;
  throw errorOf(result, context, subject);
}

function load(): Binding {
  if (process.platform !== 'linux' || !['x64', 'riscv64'].includes(process.arch)) {
    throw new DonkyError(
      'ERR_DONKY_UNSUPPORTED',
      `Donky needs Linux on x86-64 or riscv64, and this is ${process.platform} on ${process.arch}`,
    );
  }
  const path = join(NATIVE_DIRECTORY, 'donky.node');
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- an addon cannot be imported
    return require(path) as Binding;
  } catch (error) {
    const reason =
      addonProblem(path, error as Error) ?? (error as Error).message.split('\n', 1).join();
    throw new DonkyError('ERR_DONKY_UNSUPPORTED', `Donky's addon did not load: ${reason}`);
  }
}

/** The failure for an image that cannot be mapped as code. */
export function unusableImage(path: string): Failure | undefined {
  const message = path.startsWith(NATIVE_DIRECTORY) ? fileProblem(path) : mountProblem(path);
  return message === undefined ? undefined : { status: 6, access: 0, address: 0n, message };
}

let loaded: Binding | undefined;

/** Loaded on first use, so that the package can be imported on any platform. */
export function binding(): Binding {
  return (loaded ??= load());
}
