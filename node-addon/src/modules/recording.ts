// Keeps what a stock resolver has answered, so that another tenant can load the same modules after
// their files have changed or gone. A tenant chooses the questions, so all that is kept is counted.
import { posix } from 'node:path';
import {
  type ModuleFormat,
  type ModuleSource,
  type Pieces,
  type StockResolver,
  byFolder,
  formatOf,
  inPieces,
  piecesOf,
} from './source';

type Question = Parameters<StockResolver['resolve']>;

export interface RecordingListener {
  /** Before a module is read from the folder. */
  onRead(name: string): void;
  /** It has kept `bytes` more. */
  onKeep(bytes: number): void;
  onText(name: string, piece: string): void;
}

interface Text {
  pieces: string[];
  length: number;
  format: ModuleFormat;
}

/** For an entry of a map, and the objects in it. */
const ENTRY_BYTES = 256;

/** V8 keeps ASCII in one byte for each character. */
const bytesOf = (text: string): number =>
  Buffer.byteLength(text) === text.length ? text.length : 2 * text.length;

export class Recording {
  bytes = 0;
  /** Whether it has all that was loaded before `finishLoading`. */
  whole = true;
  /** Set while the folder holds something else. What is read from it then is not kept. */
  outdated = false;
  /** The last question that had no answer before `finishLoading`. */
  lastMiss: Question | undefined;
  readonly modules: StockResolver;
  readonly #names = new Map<string, string>();
  /** A module that was missing, such as a tsconfig.json, must stay so. */
  readonly #misses = new Map<string, { message: string; code: unknown }>();
  readonly #texts = new Map<string, Text>();
  #loading = true;

  constructor(
    private readonly resolver: StockResolver,
    private maxBytes: number,
    private readonly listener: RecordingListener,
  ) {
    const resolve = this.#resolve.bind(this);
    byFolder.add(resolve);
    this.modules = { ...resolver, resolve, load: this.#load.bind(this) };
  }

  finishLoading(): void {
    this.#loading = false;
    this.lastMiss = undefined;
  }

  /** From now on, every question goes to the folder. */
  discard(): void {
    for (const map of [this.#names, this.#misses, this.#texts]) map.clear();
    this.bytes = this.maxBytes = 0;
    this.whole = false;
  }

  #resolve(...[specifier, referrer, kind]: Question): string {
    const key = `${kind}\0${posix.dirname(referrer)}\0${specifier}`;
    const known = this.#names.get(key);
    if (known !== undefined) return known;
    const miss = this.outdated ? this.#misses.get(key) : undefined;
    if (miss) throw Object.assign(new Error(miss.message), { code: miss.code });
    try {
      const name = this.resolver.resolve(specifier, referrer, kind);
      this.#keep(this.#names, key, name, 2 * name.length);
      return name;
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException;
      if (this.#loading && kind !== 'map') {
        this.lastMiss = [specifier, referrer, kind];
        this.#keep(this.#misses, key, { message, code }, 2 * message.length);
      }
      throw error;
    }
  }

  #load(name: string): ModuleSource | undefined {
    const known = this.#texts.get(name);
    if (known) return inPieces(() => known.pieces, known.length, known.format);
    if (!this.outdated) this.listener.onRead(name);
    const loaded = this.resolver.load(name);
    const pieces = loaded && piecesOf(loaded);
    if (!pieces) return loaded;
    const format = loaded.format ?? formatOf(name);
    return inPieces(() => this.#copy(name, pieces, format), pieces.length, format);
  }

  *#copy(name: string, pieces: Pieces, format: ModuleFormat): Generator<string> {
    // The tenant's account is charged for these while they are on their way.
    const kept: string[] = [];
    let bytes = 0;
    for (const piece of pieces.read()) {
      kept.push(piece);
      bytes += bytesOf(piece);
      if (format !== 'json' && format !== 'wasm') this.listener.onText(name, piece);
      yield piece;
    }
    this.#keep(this.#texts, name, { pieces: kept, length: pieces.length, format }, bytes);
  }

  #keep<T>(map: Map<string, T>, key: string, value: T, valueBytes: number): void {
    if (map.has(key)) return;
    const bytes = ENTRY_BYTES + 2 * key.length + valueBytes;
    if (this.outdated || this.bytes + bytes > this.maxBytes) {
      if (this.#loading) this.whole = false;
      return;
    }
    map.set(key, value);
    this.bytes += bytes;
    this.listener.onKeep(bytes);
  }
}
