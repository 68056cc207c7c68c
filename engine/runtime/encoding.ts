// TextEncoder and TextDecoder. V8 does plain UTF-8, and private/decoders.ts is loaded for the rest.
// Globals: TextDecoder, TextEncoder
import { nameClass, toBytes, toText } from './shared/idl';
import { type PrivateObject, callPrivate } from './shared/private';

export class TextEncoder {
  get encoding(): string {
    return 'utf-8';
  }

  encode(input: unknown = ''): Uint8Array<ArrayBuffer> {
    const text = toText(input);
    const bytes = new Uint8Array(engine.utf8Length(text));
    engine.writeUtf8(text, bytes);
    return bytes;
  }

  encodeInto(input: unknown, to: unknown): { read: number; written: number } {
    if (!(to instanceof Uint8Array)) throw new TypeError('The destination must be a Uint8Array.');
    const [read, written] = engine.writeUtf8(toText(input), to);
    return { read, written };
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
    this.#options = { fatal: Boolean(options?.fatal), ignoreBOM: Boolean(options?.ignoreBOM) };
    const name = toText(label);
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
    const bytes = toBytes(input);
    const stream = Boolean(options?.stream);
    if (stream && !this.#full) this.#useFull('utf-8');
    if (this.#full) return callPrivate('decoders', 'decode', this.#full, bytes, stream);
    const text = engine.readUtf8(bytes);
    return !this.#options.ignoreBOM && text.startsWith('\ufeff') ? text.slice(1) : text;
  }

  #useFull(label: string): void {
    const { fatal, ignoreBOM } = this.#options;
    this.#full = callPrivate('decoders', 'newDecoder', label, fatal, ignoreBOM);
  }
}

nameClass(TextEncoder, 'TextEncoder');
nameClass(TextDecoder, 'TextDecoder');
