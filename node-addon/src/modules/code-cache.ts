// Compiled code that tenants share. V8 trusts a cache's bytes, so none ever comes from a tenant that
// has run a script: each is made in a domain that only compiles, and is reset after every source.
import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { COUNT, type Rule, TEXT, checkOptions } from '../base/check';
import { CompiledCode } from '../values/compiled-code';
import { encode } from '../values/encode';
import { decode } from '../values/decode';
import type { UnitEnd } from '../protocol/modules';
import { FORMATS, type Unit } from './source';

export interface CodeCacheOptions {
  /** Keeps the code for other processes too. Whoever can write there controls the tenants. */
  directory?: string | undefined;
  /** How much to keep in the host's memory; 256 by default. */
  memoryMb?: number | undefined;
}

const CACHE_RULES: Record<keyof CodeCacheOptions, Rule> = {
  directory: TEXT,
  memoryMb: COUNT,
};

/** The key of the method that tenants use. Not public. */
export const PREPARE = Symbol('prepare');

/** A text that is hashed a piece at a time, as it is read. */
export class HashedText {
  readonly pieces: string[] = [];
  /** @internal */
  readonly hash = createHash('sha256');
  length = 0;

  add(piece: string): this {
    this.pieces.push(piece);
    this.hash.update(piece, 'utf16le');
    this.length += piece.length;
    return this;
  }
}

type Head = UnitEnd<CompiledCode>;

/** Adds the code to `unit` if there is any, and otherwise compiles `text` in the background. */
export type Prepare = <U extends Head>(unit: U, text: HashedText) => U;

/** Adds what the code cache has, if there is one, for a text that is sent whole. */
export function withCode(unit: Unit, prepare: Prepare | undefined): Unit {
  return prepare?.(unit, new HashedText().add(unit.source)) ?? unit;
}

/** A clean engine of the same kind as some tenant's. */
export interface Compiler {
  /** Equal only for engines whose code is interchangeable. */
  readonly kind: string;
  open(): { compile(unit: Head, text: HashedText): Promise<unknown>; close(): void };
}

/** It has `source` if that differs from the original, as TypeScript's does. */
type Entry = Pick<Unit, 'format'> & { source?: string; cache: Uint8Array };

const MAX_QUEUED_CHARACTERS = 64 * 2 ** 20;
/** A hit is read, checked and sent in one step, so this bounds how long the event loop waits. */
const MAX_ENTRY_BYTES = 8 * 2 ** 20;
const ENTRY_OVERHEAD = 512;
const DIGEST_SIZE = 32;

const sizeOf = (entry: Entry): number =>
  ENTRY_OVERHEAD + entry.cache.length + 2 * (entry.source?.length ?? 0);

const digestOf = (key: string, bytes: Uint8Array): Buffer =>
  createHash('sha256').update(key).update(bytes).digest();

function toEntry(value: unknown): Entry {
  const { format, source, cache } = value as Entry;
  const known = format === 'script' || FORMATS.includes(format);
  if (!known || !(cache instanceof Uint8Array)) throw new TypeError('not an entry');
  const entry = typeof source === 'string' ? { format, source, cache } : { format, cache };
  if (sizeOf(entry) > MAX_ENTRY_BYTES) throw new RangeError('too large to keep');
  return entry;
}

export class CodeCache {
  readonly #directory: string | undefined;
  readonly #maxBytes: number;
  /** The least recently used is first. */
  readonly #entries = new Map<string, Entry>();
  readonly #wanted = new Map<string, { unit: Head; text: HashedText; compiler: Compiler }>();
  #wantedCharacters = 0;
  #filling: Promise<void> | undefined;
  #writeFailure: Error | undefined;
  readonly #counts = { hits: 0, misses: 0, bytes: 0 };

  constructor(options: CodeCacheOptions = {}) {
    checkOptions(options, CACHE_RULES);
    this.#maxBytes = (options.memoryMb ?? 256) * 2 ** 20;
    this.#directory = options.directory === undefined ? undefined : resolve(options.directory);
    if (this.#directory) mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
  }

  stats(): { hits: number; misses: number; bytes: number } {
    return { ...this.#counts };
  }

  /** Waits until every miss so far has been compiled. Rejects if an entry could not be written. */
  async flush(): Promise<void> {
    await this.#filling;
    const failure = this.#writeFailure;
    this.#writeFailure = undefined;
    if (failure) throw failure;
  }

  /** @internal For the tenants whose code `compiler` makes. */
  [PREPARE](compiler: Compiler): Prepare {
    return (unit, text) => {
      const { format, typescript } = unit;
      // What JSX becomes depends on other files too.
      if (format === 'json' || format === 'wasm' || unit.jsx) return unit;
      const kind = `${compiler.kind} ${format} ${String(typescript)}\n`;
      const key = digestOf(kind, text.hash.digest()).toString('hex');
      const entry = this.#entries.get(key) ?? this.#read(key);
      if (entry) {
        this.#counts.hits++;
        this.#keep(key, entry);
        return { ...unit, ...entry, cache: new CompiledCode(entry.cache), typescript: false };
      }
      this.#counts.misses++;
      if (!this.#wanted.has(key) && this.#wantedCharacters < MAX_QUEUED_CHARACTERS) {
        // The name may be private to one tenant.
        this.#wanted.set(key, {
          unit: { name: '', format, typescript, jsx: false },
          text,
          compiler,
        });
        this.#wantedCharacters += ENTRY_OVERHEAD + text.length;
        this.#filling ??= this.#fill();
      }
      return unit;
    };
  }

  #keep(key: string, entry: Entry): void {
    if (!this.#entries.delete(key)) this.#counts.bytes += sizeOf(entry);
    this.#entries.set(key, entry);
    for (const [oldest, dropped] of this.#entries) {
      if (this.#counts.bytes <= this.#maxBytes) break;
      this.#entries.delete(oldest);
      this.#counts.bytes -= sizeOf(dropped);
    }
  }

  async #fill(): Promise<void> {
    // The tenant that missed goes first.
    await Promise.resolve();
    let open: (ReturnType<Compiler['open']> & { kind: string }) | undefined;
    for (const [key, { unit, text, compiler }] of this.#wanted) {
      try {
        if (open?.kind !== compiler.kind) {
          open?.close();
          open = { ...compiler.open(), kind: compiler.kind };
        }
        const entry = toEntry(await open.compile(unit, text));
        this.#keep(key, entry);
        await this.#write(key, entry);
      } catch {
        // The source is wrong, as the tenant that runs it has found for itself, or it is too large.
        open?.close();
        open = undefined;
      }
      this.#wanted.delete(key);
      this.#wantedCharacters -= ENTRY_OVERHEAD + text.length;
    }
    open?.close();
    this.#filling = undefined;
  }

  /** A file is a digest and a message. One that is missing or damaged is a miss. */
  #read(key: string): Entry | undefined {
    if (!this.#directory) return undefined;
    try {
      const file = readFileSync(join(this.#directory, key));
      const message = file.subarray(DIGEST_SIZE);
      if (!digestOf(key, message).equals(file.subarray(0, DIGEST_SIZE))) return undefined;
      return toEntry(decode(message)[1]);
    } catch {
      return undefined;
    }
  }

  async #write(key: string, entry: Entry): Promise<void> {
    if (!this.#directory) return;
    const message = encode(0, entry);
    const partial = join(this.#directory, `${randomUUID()}.partial`);
    try {
      await writeFile(partial, [digestOf(key, message), message]);
      await rename(partial, join(this.#directory, key));
    } catch (error) {
      this.#writeFailure = error as Error;
      await rm(partial, { force: true });
    }
  }
}
