// Reads the modules that a loaded one may import later, so that a Recording has them before their
// files change. The host has no parser, so it goes by the look of the text: a wrong guess costs only
// memory, and a module that it misses is read from the folder when it is imported.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../base/clock';
import { inSlices } from '../base/slices';
import { type Pieces, type StockResolver, piecesOf } from './source';

const DYNAMIC_IMPORT = /\b(import)\(\s{0,64}["'`]([^"'`$\n]{1,256})["'`]/g;
const ANY_IMPORT = /\b(from|import|require)\(?\s{0,64}["'`]([^"'`$\n]{1,256})["'`]/g;
/** A tenant has written the text, so the work is bounded. */
const MAX_QUESTIONS = 1024;
const MAX_LENGTH = 16 * 2 ** 20;
const MAX_SEARCH_MS = 1000;
const HEAD_START_MS = 5;

type Question = Parameters<StockResolver['resolve']>;

export class ReadAhead {
  readonly #questions = new Map<string, Question>();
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

  /** Takes a few short steps in each turn of the event loop, for as long as `wanted` says so. */
  async run(modules: StockResolver, wanted: () => boolean): Promise<void> {
    if (this.#questions.size > 0) {
      // The site's first request goes first.
      await sleep(HEAD_START_MS, undefined, { ref: false });
      await inSlices(this.#steps(modules, wanted));
    }
    this.#stopped = true;
    this.#questions.clear();
  }

  *#steps(modules: StockResolver, wanted: () => boolean): Generator<undefined, void> {
    let [leftLength, leftMs] = [MAX_LENGTH, MAX_SEARCH_MS];
    for (const question of this.#questions.values()) {
      if (!wanted() || leftMs < 0) return;
      const began = now();
      const pieces = this.#open(modules, question);
      leftMs -= now() - began;
      yield;
      if (!pieces || pieces.length > leftLength) continue;
      leftLength -= pieces.length;
      try {
        for (const reading = pieces.read()[Symbol.iterator](); wanted() && !reading.next().done;)
          yield;
      } catch {
        // It has changed meanwhile.
      }
    }
  }

  #open(modules: StockResolver, question: Question): Pieces | undefined {
    try {
      const loaded = modules.load((this.#reading = modules.resolve(...question)));
      return loaded && piecesOf(loaded);
    } catch {
      // It was no import, or is one that will fail.
      return undefined;
    }
  }
}
