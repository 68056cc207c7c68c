// Bounds the modules that the server keeps, so that sites can start again without their files.
import { getHeapStatistics } from 'node:v8';

interface Kept {
  /** It must `delete` itself. */
  discard(): void;
}

/** Sizes within a factor of two share one. */
const classOf = (bytes: number): number => Math.floor(Math.log2(bytes));

export class KeptVersions {
  bytes = 0;
  readonly #maxBytes: number;
  readonly #sizes = new Map<Kept, number>();
  /** By the class of their size, and the oldest first. */
  readonly #classes: (Set<Kept> | undefined)[] = [];

  /** They may have a quarter of `totalBytes`, and of Node's heap, which is where they are. */
  constructor(totalBytes: number) {
    this.#maxBytes = Math.min(totalBytes, getHeapStatistics().heap_size_limit) / 4;
  }

  /** Over the limit, the largest go first, so that one site cannot push out many smaller ones. */
  set(version: Kept, bytes: number): void {
    this.delete(version);
    this.#sizes.set(version, bytes);
    (this.#classes[classOf(bytes)] ??= new Set()).add(version);
    this.bytes += bytes;
    while (this.bytes > this.#maxBytes) {
      const [largest] = this.#classes.findLast((versions) => versions?.size) ?? [];
      largest?.discard();
    }
  }

  delete(version: Kept): void {
    const bytes = this.#sizes.get(version);
    if (bytes === undefined) return;
    this.#sizes.delete(version);
    this.#classes[classOf(bytes)]?.delete(version);
    this.bytes -= bytes;
  }
}
