// How a module's text gets from the host to the engine. It takes three of the host's services:
//
//   resolve(specifier, referrer, kind)  gives the module's name, and a proof that the host gave it
//   load(name, proof)                   gives a SourceUnit, or for a long text a handle
//   readModule(handle)                  gives the text's next piece, and at last the rest of the unit
//
// Where a resolver goes by folders, one more saves most of those calls:
//
//   loadMany(specifiers, referrer, kind)  gives the name and `load`'s answer for the first few
//
// A source map takes one call in place of the first two. `readModule(handle, true)` ends it early:
//
//   loadMap(specifier, referrer, mayWait)  gives the name and `load`'s answer, or else nothing
//
// Each call is a short piece of work, so the host's event loop runs between two of them, even while
// the script waits in `require`.

export interface SourceUnit<Cache> {
  name: string;
  /** For 'wasm', its bytes in base64. */
  source: string;
  format: 'script' | 'module' | 'commonjs' | 'json' | 'wasm' | 'detect';
  typescript: boolean;
  jsx: boolean;
  cache?: Cache;
  lineOffset?: number;
}

/** With `byFolder`, the answer depends on the referrer's folder alone, so the engine may keep it. */
export type Resolved = [name: string, proof: string, byFolder: boolean];

export type Loaded = [name: string, answer: unknown];

/** The most that `loadMany` gives. */
export const MAX_BATCH = 64;

/** What follows the last piece. It has a `source` if that takes the place of the pieces. */
export type UnitEnd<Cache> = Omit<SourceUnit<Cache>, 'source'> & { source?: string };

/** The name of the empty module that stands for what a package's `browser` field has switched off. */
export const SWITCHED_OFF = 'donky:empty';
