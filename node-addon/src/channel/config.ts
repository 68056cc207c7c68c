// What an engine is made with: how many threads it gets, and how it protects its code.
import { availableParallelism } from 'node:os';
import { DonkyError } from '../base/errors';
import { type Isolation, hasCodeKey } from '../addon/isolation';
import { PER_THREAD } from '../protocol/schema';

export interface EngineOptions {
  path: string;
  isolation: Isolation;
  memoryLimit: number;
  graceMs: number;
  cpuBudgetMs: number;
  protectCode?: 'all' | 'wasm' | false | undefined;
  backgroundThreads?: number | undefined;
}

export interface EngineConfig {
  codeKey: boolean;
  threads: number;
  /** The domain's. */
  argument: number;
}

/** Each takes 1.5 MiB of the limit, and a compiler's work in progress takes more. */
const MEMORY_FOR_THREADS = 64 * 2 ** 20;

const THREADS = Math.min(availableParallelism() - 1, 2);

/** See allocators/code-allocator.h. */
const COVERAGE = { wasm: 1, all: 2 };

export function configOf(options: EngineOptions): EngineConfig {
  const { isolation, memoryLimit, backgroundThreads } = options;
  const keyed = hasCodeKey(isolation);
  const { protectCode = keyed ? 'all' : 'wasm' } = options;
  const codeKey = keyed && protectCode === 'all';
  // Without a key, a page that one thread is writing is one that another cannot run.
  const possible = codeKey || protectCode !== 'all';
  if (backgroundThreads && !possible) {
    throw new DonkyError(
      'ERR_DONKY_UNSUPPORTED',
      `Under ${isolation} without a protection key, protectCode: 'all' rules out backgroundThreads`,
    );
  }
  // Under pages, a thread would take the only key slot from the next tenant.
  const roomy = possible && isolation !== 'pages' && memoryLimit >= MEMORY_FOR_THREADS;
  const threads = backgroundThreads ?? (roomy ? THREADS : 0);
  return {
    codeKey,
    threads,
    argument: threads * PER_THREAD + (protectCode ? COVERAGE[protectCode] : 0),
  };
}
