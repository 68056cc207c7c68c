// The File API's Blob and File, and the URLs that stand for them.
//
// A blob is a list of pieces of bytes. No script has a reference to a piece and none ever changes,
// so slices, clones, forms and bodies all share them.
// Globals: Blob, File
import { type Bytes, copyOf, join, sizeOf, utf8, withoutMark } from './http/bytes';
import { PiecesSource, type Stream, streamOf, textStreamOf } from './http/source';
import {
  KEY,
  defineInterface,
  isBufferSource,
  isObject,
  requireArguments,
  toDictionary,
  toNumber,
  toScalars,
  toSequence,
  toText,
} from './shared/idl';

/* eslint-disable @typescript-eslint/require-await -- one that gives a promise never throws */

export interface Content {
  readonly pieces: readonly Bytes[];
  readonly type: string;
}

type Part = Blob | ArrayBufferView | ArrayBufferLike | string;

export let isBlob: (value: unknown) => value is Blob;
export let isFile: (value: unknown) => value is File;
export let contentOf: (blob: Blob) => Content;
export let detailsOf: (file: File) => [name: string, lastModified: number];

function toParts(given: unknown): Part[] {
  return toSequence(given, "A blob's parts", (part) =>
    isBlob(part) || isBufferSource(part) ? part : toScalars(part),
  );
}

function toType(given: unknown): string {
  const type = given === undefined ? '' : toText(given);
  return /[^ -~]/.test(type) ? '' : type.toLowerCase();
}

/** Reads a `BlobPropertyBag`. The bytes are copied later, when no more of the script can run. */
function readOptions(options: Record<string, unknown>): [native: boolean, type: string] {
  const { endings = 'transparent' } = options;
  const kind = toText(endings);
  if (kind !== 'native' && kind !== 'transparent') {
    throw new TypeError("endings must be 'transparent' or 'native'.");
  }
  return [kind === 'native', toType(options.type)];
}

function piecesOf(parts: Part[], native: boolean): Bytes[] {
  const pieces: Bytes[] = [];
  // Neighbouring strings make one piece, up to a length that no string can overflow from.
  let text = '';
  const flush = (): void => {
    if (text !== '') pieces.push(utf8(text));
    text = '';
  };
  for (const part of parts) {
    if (typeof part !== 'string' || text.length + part.length > 2 ** 20) flush();
    if (typeof part === 'string') text += native ? part.replace(/\r\n?/g, '\n') : part;
    else if (isBlob(part)) for (const piece of contentOf(part).pieces) pieces.push(piece);
    else pieces.push(copyOf(part));
  }
  flush();
  return pieces;
}

/** A `[Clamp] long long`, which counts from the end if it is negative. */
function toOffset(given: unknown, size: number): number {
  const number = toNumber(given) || 0;
  const nearest = Math.round(number);
  const whole = nearest - number === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
  return whole < 0 ? Math.max(size + whole, 0) : Math.min(whole, size);
}

export class Blob {
  readonly #content: Content;
  readonly #size: number;

  static {
    isBlob = (value): value is Blob => isObject(value) && #content in value;
    contentOf = (blob) => blob.#content;
  }

  constructor(parts: unknown = undefined, options: unknown = undefined) {
    if (parts === KEY) {
      this.#content = options as Content;
    } else {
      const converted = parts === undefined ? [] : toParts(parts);
      const [native, type] = readOptions(toDictionary(options));
      this.#content = { pieces: piecesOf(converted, native), type };
    }
    this.#size = sizeOf(this.#content.pieces);
  }

  get size(): number {
    return this.#size;
  }

  get type(): string {
    return this.#content.type;
  }

  slice(start: unknown = 0, end: unknown = Infinity, type: unknown = ''): Blob {
    let from = toOffset(start, this.#size);
    let to = toOffset(end, this.#size);
    const pieces: Bytes[] = [];
    for (const piece of this.#content.pieces) {
      if (to <= from) break;
      if (from < piece.length) pieces.push(piece.subarray(from, to));
      from = Math.max(from - piece.length, 0);
      to -= piece.length;
    }
    return newBlob(pieces, toType(type));
  }

  stream(): Stream {
    return streamOf(new PiecesSource(this.#content.pieces));
  }

  textStream(): object {
    return textStreamOf(new PiecesSource(this.#content.pieces));
  }

  async text(): Promise<string> {
    return withoutMark(engine.readUtf8(join(this.#content.pieces)));
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return join(this.#content.pieces).buffer;
  }

  async bytes(): Promise<Bytes> {
    return join(this.#content.pieces);
  }
}
defineInterface(Blob, 'Blob');

type FileState = [Content, name: string, lastModified: number];

function readFileArguments(parts: unknown, name: unknown, given: unknown): FileState {
  const converted = toParts(parts);
  const text = toScalars(name);
  const options = toDictionary(given);
  const [native, type] = readOptions(options);
  const { lastModified = Date.now() } = options;
  const time = Math.trunc(toNumber(lastModified));
  return [{ pieces: piecesOf(converted, native), type }, text, isFinite(time) ? time + 0 : 0];
}

export class File extends Blob {
  readonly #name: string;
  readonly #lastModified: number;

  static {
    isFile = (value): value is File => isObject(value) && #name in value;
    detailsOf = (file) => [file.#name, file.#lastModified];
  }

  constructor(parts: unknown, name: unknown, options: unknown = undefined) {
    requireArguments(arguments.length, 2);
    const state = parts === KEY ? (name as FileState) : readFileArguments(parts, name, options);
    super(KEY, state[0]);
    this.#name = state[1];
    this.#lastModified = state[2];
  }

  get name(): string {
    return this.#name;
  }

  get lastModified(): number {
    return this.#lastModified;
  }
}
defineInterface(File, 'File');

/** It keeps `pieces`, which must never change or reach a script. */
export function newBlob(pieces: readonly Bytes[], type: string): Blob {
  return new Blob(KEY, { pieces, type: toType(type) });
}

export function newFile(blob: Blob, name: string, lastModified = Date.now()): File {
  return new File(KEY, [contentOf(blob), name, lastModified]);
}

/** For structuredClone. Undefined unless `value` is a Blob or a File. */
export function cloneBlob(value: unknown): Blob | undefined {
  if (isFile(value)) return newFile(value, ...detailsOf(value));
  return isBlob(value) ? new Blob(KEY, contentOf(value)) : undefined;
}

const blobsByUrl = new Map<string, Blob>();

/** A tenant's origin is opaque, and is written as `null`. */
export function createObjectURL(blob: unknown): string {
  if (!isBlob(blob)) throw new TypeError('Only a Blob can have an object URL.');
  const random = new Uint8Array(16);
  engine.fillRandom(random);
  random[6] = ((random[6] ?? 0) & 0x0f) | 0x40;
  random[8] = ((random[8] ?? 0) & 0x3f) | 0x80;
  const url = `blob:null/${random.toHex().replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')}`;
  blobsByUrl.set(url, blob);
  return url;
}

export function revokeObjectURL(url: string): void {
  blobsByUrl.delete(engine.parseUrl(url) ?? '');
}

export function resolveObjectURL(url: unknown): Blob | undefined {
  return cloneBlob(blobsByUrl.get(engine.parseUrl(toText(url))?.split('#', 1)[0] ?? ''));
}
