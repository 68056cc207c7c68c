// What an engine is made with: how many threads it gets, and how it protects its code.
import { availableParallelism } from 'node:os';
import { DonkyError } from '../base/errors';
import { type Isolation, hasCodeKey } from '../addon/isolation';
import type { SnapshotHandle } from './binding';
import { PER_THREAD, PRELOAD, PRELOAD_NODE } from '../protocol/schema';

export interface EngineOptions {
  path: string;
  isolation: Isolation;
  memoryLimit: number;
  graceMs: number;
  cpuBudgetMs: number;
  protectCode?: 'all' | 'wasm' | false | undefined;
  backgroundThreads?: number | undefined;
  /** It must be of an engine with the same path, isolation, memory limit, protection and threads. */
  snapshot?: SnapshotHandle | undefined;
  keyGroup?: string | undefined;
  /** Whether it is for a tenant with `nodeCompat`. That only makes such a tenant start faster. */
  forNode?: boolean | undefined;
  /** Whether it is for a site of the server's. With `forNode`, its image has a site's globals. */
  forSite?: boolean | undefined;
}

export interface EngineConfig {
  protectCode: 'all' | 'wasm' | false;
  codeKey: boolean;
  threads: number;
  /** 1 if other threads may start engines ahead of need, which takes a core to spare. */
  spares: number;
  /** The domain's. */
  argument: number;
}

/** Each takes 1.5 MiB of the limit, and a compiler's work in progress takes more. */
const MEMORY_FOR_THREADS = 64 * 2 ** 20;

/** The runtime's parts count against the limit, though their pages are shared. */
const MEMORY_FOR_PRELOAD = 32 * 2 ** 20;
const MEMORY_FOR_NODE = 64 * 2 ** 20;

const THREADS = Math.min(availableParallelism() - 1, 2);

/** See allocators/code-allocator.h. */
const COVERAGE = { wasm: 1, all: 2 };

/** PRELOAD_NODE alone stands for the image for sites, which has all that the two together load. */
function preloadOf({ isolation, memoryLimit, forNode, forSite }: EngineOptions): number {
  // Only there do tenants share the result.
  if (isolation !== 'spaces' || memoryLimit < MEMORY_FOR_PRELOAD) return 0;
  if (!forNode || memoryLimit < MEMORY_FOR_NODE) return PRELOAD;
  return forSite ? PRELOAD_NODE : PRELOAD + PRELOAD_NODE;
}

export const hasSiteImage = (options: EngineOptions): boolean =>
  preloadOf(options) === PRELOAD_NODE;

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
    protectCode,
    codeKey,
    threads,
    spares: Number(isolation === 'spaces' && THREADS > 0),
    argument: threads * PER_THREAD + preloadOf(options) + (protectCode ? COVERAGE[protectCode] : 0),
  };
}
