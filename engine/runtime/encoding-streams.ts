// TextEncoderStream and TextDecoderStream.
// Globals: TextDecoderStream, TextEncoderStream
import type { ReadableStream, TransformStream, WritableStream } from 'web-streams-polyfill';
import { defineInterface, toBytes, toText } from './shared/idl';

const TextDecoder = engine.use('encoding', 'TextDecoder');
const encoder = new (engine.use('encoding', 'TextEncoder'))();

/** A stream of what `convert` makes of each chunk, and `finish` of the end, unless it is empty. */
function converting<T extends { length: number }>(
  convert: (chunk: unknown) => T,
  finish: () => T,
): TransformStream<unknown, T> {
  const put = (result: T, to: { enqueue(chunk: T): void }): void => {
    if (result.length > 0) to.enqueue(result);
  };
  return new (engine.use('streams', 'TransformStream'))<unknown, T>({
    transform: (chunk, to) => {
      put(convert(chunk), to);
    },
    flush: (to) => {
      put(finish(), to);
    },
  });
}

export class TextEncoderStream {
  /** The first half of a surrogate pair, if the last chunk ended with one. */
  #held = '';
  readonly #encoding = 'utf-8';
  readonly #stream = converting(
    (chunk) => {
      const text = this.#held + toText(chunk);
      const whole = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.length - 1 : text.length;
      this.#held = text.slice(whole);
      return encoder.encode(text.slice(0, whole));
    },
    () => encoder.encode(this.#held),
  );

  get encoding(): string {
    return this.#encoding;
  }

  get readable(): ReadableStream<Uint8Array> {
    return this.#stream.readable;
  }

  get writable(): WritableStream<unknown> {
    return this.#stream.writable;
  }
}

export class TextDecoderStream {
  readonly #decoder: InstanceType<typeof TextDecoder>;
  readonly #stream = converting(
    (chunk) => this.#decoder.decode(toBytes(chunk), { stream: true }),
    () => this.#decoder.decode(),
  );

  constructor(...args: ConstructorParameters<typeof TextDecoder>) {
    this.#decoder = new TextDecoder(...args);
  }

  get encoding(): string {
    return this.#decoder.encoding;
  }

  get fatal(): boolean {
    return this.#decoder.fatal;
  }

  get ignoreBOM(): boolean {
    return this.#decoder.ignoreBOM;
  }

  get readable(): ReadableStream<string> {
    return this.#stream.readable;
  }

  get writable(): WritableStream<unknown> {
    return this.#stream.writable;
  }
}

defineInterface(TextEncoderStream, 'TextEncoderStream');
defineInterface(TextDecoderStream, 'TextDecoderStream');
