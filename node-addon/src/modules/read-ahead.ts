// Reads the modules that a loaded one may import later, so that a Recording has them before their
// files change. The host has no parser, so it goes by the look of the text: a wrong guess costs only
// memory, and a module that it misses is read from the folder when it is imported.
import { setImmediate } from 'node:timers/promises';
import { type StockResolver, piecesOf } from './source';

const DYNAMIC_IMPORT = /\b(import)\(\s{0,64}["'`]([^"'`$\n]{1,256})["'`]/g;
const ANY_IMPORT = /\b(from|import|require)\(?\s{0,64}["'`]([^"'`$\n]{1,256})["'`]/g;
const MAX_QUESTIONS = 1024;

export class ReadAhead {
  readonly #questions = new Map<string, Parameters<StockResolver['resolve']>>();
  /** The module that it is reading itself. None of its imports has been loaded. */
  #reading: string | undefined;
  #stopped = false;

  /** For each piece of text that is read from the folder. */
  scan(name: string, piece: string): void {
    const all = name === this.#reading;
    if (this.#stopped || (!all && !piece.includes('import('))) return;
    for (const [, word, specifier = ''] of piece.matchAll(all ? ANY_IMPORT : DYNAMIC_IMPORT)) {
      if (this.#questions.size >= MAX_QUESTIONS) return;
      const kind = word === 'require' ? word : 'import';
      this.#questions.set(`${name}\0${specifier}`, [specifier, name, kind]);
    }
  }

  /** Takes one short step in each turn of the event loop, for as long as `wanted` says so. */
  async run(modules: StockResolver, wanted: () => boolean): Promise<void> {
    for (const question of this.#questions.values()) {
      await setImmediate();
      if (!wanted()) break;
      try {
        const loaded = modules.load((this.#reading = modules.resolve(...question)));
        const pieces = loaded && piecesOf(loaded)?.read()[Symbol.iterator]();
        while (pieces?.next().done === false && wanted()) await setImmediate();
      } catch {
        // It was no import, or is one that will fail.
      }
    }
    this.#stopped = true;
    this.#questions.clear();
  }
}
