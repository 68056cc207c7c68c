// As in workerd, a site's response that says `Content-Encoding: gzip` or `br` is compressed on its way
// out. Unlike workerd, Donky leaves alone a body that is compressed already, as Hono's is.
import type { Encoder } from '../encoder';
import { toText } from '../shared/idl';
import { type Body, fieldsOf, takeData } from './body';
import { getField } from './fields';
import { Source, type Whole, bytesOf, isWhole } from './source';
import { isSite } from './workers';

/** The `encodeBody` of each response that was given one. Most sites never make this. */
let choices: WeakMap<object, string> | undefined;

/** `init` is the options of `response`, or the response of which it is a copy. */
export function readEncodeBody(response: object, init: object): void {
  if (!isSite) return;
  const given = choices?.get(init) ?? (init as { encodeBody?: unknown }).encodeBody;
  if (given === undefined) return;
  const choice = toText(given);
  if (choice !== 'automatic' && choice !== 'manual') {
    throw new TypeError(`encodeBody must be 'automatic' or 'manual', not '${choice}'.`);
  }
  (choices ??= new WeakMap()).set(response, choice);
}

class EncodingSource extends Source {
  readonly #source: Source;
  readonly #encoder: Encoder;
  /** Undefined until the first chunk has shown it. */
  #isEncoded: boolean | undefined;
  #ended = false;

  constructor(source: Source, encoder: Encoder, isEncoded: false | undefined) {
    super(Infinity);
    this.#source = source;
    this.#encoder = encoder;
    this.#isEncoded = isEncoded;
  }

  async nextChunk(): Promise<Uint8Array | null> {
    if (this.#ended) return null;
    const chunk = await this.#source.nextChunk();
    this.#isEncoded ??= chunk !== null && this.#encoder.recognizes(chunk, false);
    if (this.#isEncoded) return chunk;
    this.#ended = chunk === null;
    return this.#encoder.encode(chunk ?? new Uint8Array(), this.#ended);
  }

  cancel(reason?: unknown): Promise<void> | undefined {
    this.#ended = true;
    return this.#source.cancel(reason);
  }
}

/** Takes the body of `response`, as its client should get it. */
export function takeEncoded(response: Body, status: number): Whole | Source | null {
  const data = takeData(response);
  if (data === null) return null;
  const fields = fieldsOf(response);
  const coding = getField(fields, 'content-encoding', ', ');
  if (coding !== 'gzip' && coding !== 'br') return data;
  const choice = choices?.get(response);
  // A range is of the encoded bytes.
  if (choice === 'manual' || status === 206) return data;
  const encoder = new (engine.use('encoder', 'Encoder'))(coding);
  const isPlain = choice === 'automatic' || typeof data === 'string';
  if (!isWhole(data)) return new EncodingSource(data, encoder, isPlain ? false : undefined);
  const bytes = bytesOf(data);
  return !isPlain && encoder.recognizes(bytes, true) ? bytes : encoder.encode(bytes, true);
}
