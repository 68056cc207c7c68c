// Keeps every core busy.
import { availableParallelism } from 'node:os';

/**
 * Starts `work` on the items in order, with `width` under way at a time.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Promise<void>} work
 */
export async function inParallel(items, work, width = availableParallelism()) {
  const queue = items.values();
  const worker = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: width }, worker));
}
