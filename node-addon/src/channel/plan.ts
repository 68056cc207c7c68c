// How many threads an engine gets, and how it protects its code.
import { availableParallelism } from 'node:os';
import { DonkyError } from '../base/errors';
import { type Isolation, hasCodeKey } from '../addon/isolation';
import type { TenantOptions } from '../tenant/options';

export interface Wishes extends Pick<TenantOptions, 'protectCode' | 'backgroundThreads'> {
  isolation: Isolation;
  memoryLimit: number;
}

/** Each takes 1.5 MiB of the limit, and a compiler's work in progress takes more. */
const MEMORY_FOR_THREADS = 64 * 2 ** 20;

const THREADS = Math.min(availableParallelism() - 1, 2);

/** See allocators/code-allocator.h and engine/protocol.h. */
const COVERAGE = { wasm: 1, all: 2 };
const PER_THREAD = 4;

export function planOf(wishes: Wishes): { codeKey: boolean; threads: number; argument: number } {
  const { isolation, memoryLimit, backgroundThreads } = wishes;
  const keyed = hasCodeKey(isolation);
  const { protectCode = keyed ? 'all' : 'wasm' } = wishes;
  const codeKey = keyed && protectCode === 'all';
  // Without a key, a page that one thread is writing is one that another cannot run.
  const possible = codeKey || protectCode !== 'all';
  if (backgroundThreads && !possible) {
    throw new DonkyError(
      'ERR_DONKY_UNSUPPORTED',
      `Under ${isolation} without a protection key, protectCode: 'all' rules out backgroundThreads`,
    );
  }
  // Under pages, a thread would take the only seat from the next tenant.
  const roomy = possible && isolation !== 'pages' && memoryLimit >= MEMORY_FOR_THREADS;
  const threads = backgroundThreads ?? (roomy ? THREADS : 0);
  return {
    codeKey,
    threads,
    argument: threads * PER_THREAD + (protectCode ? COVERAGE[protectCode] : 0),
  };
}
