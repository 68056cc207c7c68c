// TextEncoder and TextDecoder. V8 does plain UTF-8, and private/decoders.ts is loaded for the rest.
// Globals: TextDecoder, TextEncoder
import { defineInterface, toBytes, toDictionary, toText } from './shared/idl';
import { withCode } from './shared/node-error';
import { type PrivateObject, callPrivate } from './shared/private';

export class TextEncoder {
  readonly #encoding = 'utf-8';

  get encoding(): string {
    return this.#encoding;
  }

  encode(input: unknown = ''): Uint8Array<ArrayBuffer> {
    const text = this.#toText(input);
    const bytes = new Uint8Array(engine.utf8Length(text));
    engine.writeUtf8(text, bytes);
    return bytes;
  }

  encodeInto(input: unknown, to: unknown): { read: number; written: number } {
    if (!(to instanceof Uint8Array)) throw new TypeError('The destination must be a Uint8Array.');
    const [read, written] = engine.writeUtf8(this.#toText(input), to);
    return { read, written };
  }

  /** Being private, it refuses a receiver of another class. */
  #toText(input: unknown): string {
    return toText(input);
  }
}

interface DecoderOptions {
  fatal?: boolean;
  ignoreBOM?: boolean;
}

export class TextDecoder {
  readonly #options: Required<DecoderOptions>;
  #full: PrivateObject | undefined;

  constructor(label: unknown = 'utf-8', options?: DecoderOptions | null) {
    const name = toText(label);
    const { fatal, ignoreBOM } = toDictionary(options);
    this.#options = { fatal: Boolean(fatal), ignoreBOM: Boolean(ignoreBOM) };
    if (this.#options.fatal || !/^utf-?8$/i.test(name)) this.#useFull(name);
  }

  get encoding(): string {
    return this.#full ? callPrivate('decoders', 'encodingOf', this.#full) : 'utf-8';
  }

  get fatal(): boolean {
    return this.#options.fatal;
  }

  get ignoreBOM(): boolean {
    return this.#options.ignoreBOM;
  }

  decode(input: unknown = new Uint8Array(), options?: { stream?: boolean } | null): string {
    // Reading the options may detach the input.
    const stream = options !== undefined && Boolean(toDictionary(options).stream);
    const bytes = toBytes(input);
    if (stream && !this.#full) this.#useFull('utf-8');
    try {
      if (this.#full) return callPrivate('decoders', 'decode', this.#full, bytes, stream);
    } catch (error) {
      throw error instanceof TypeError
        ? withCode(error, 'ERR_ENCODING_INVALID_ENCODED_DATA')
        : error;
    }
    const text = engine.readUtf8(bytes);
    return !this.#options.ignoreBOM && text.startsWith('\ufeff') ? text.slice(1) : text;
  }

  #useFull(label: string): void {
    const { fatal, ignoreBOM } = this.#options;
    try {
      this.#full = callPrivate('decoders', 'newDecoder', label, fatal, ignoreBOM);
    } catch (error) {
      throw error instanceof RangeError ? withCode(error, 'ERR_ENCODING_NOT_SUPPORTED') : error;
    }
  }
}

defineInterface(TextEncoder, 'TextEncoder');
defineInterface(TextDecoder, 'TextDecoder');
