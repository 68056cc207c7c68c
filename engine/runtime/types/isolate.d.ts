// The natives that only `donky/isolated-vm` uses, beside those for contexts in ../engine.d.ts.

interface Natives {
  /** `initialize` gets the module's `import.meta` when that is first used. The caller keeps it alive. */
  onMeta(module: ModuleRecord, initialize: (meta: object) => unknown): void;
  /** The first `length` bytes of a region of `size`, which the host has granted. */
  attachRegion(region: number, size: number, length: number): SharedArrayBuffer;
}
