// workerd's streams that pass bytes on as they are. The readable side of each is a byte stream.
// Globals: FixedLengthStream, IdentityTransformStream
import type { ReadableStream } from 'web-streams-polyfill';
import { copyOf, utf8 } from './http/bytes';
import { defineInterface, isBufferSource, toUnsigned } from './shared/idl';

const TransformStream = engine.use('streams', 'TransformStream');

function toChunk(given: unknown): Uint8Array {
  if (typeof given === 'string') return utf8(given);
  if (isBufferSource(given)) return copyOf(given);
  throw new TypeError('A chunk must be a string, an ArrayBuffer or a view of one.');
}

/** Has `stream` take exactly `length` bytes. */
let fixLength: (stream: IdentityTransformStream, length: number) => void;

export class IdentityTransformStream extends TransformStream<unknown, Uint8Array> {
  /** How many more bytes must be written, if that is fixed. */
  #left = Infinity;
  readonly #readable: ReadableStream<Uint8Array>;

  static {
    fixLength = (stream, length) => {
      stream.#left = length;
      engine.use('http', 'declareSize')(stream.#readable, length);
    };
  }

  constructor(strategy: unknown = undefined) {
    super(
      {
        transform: (given, controller) => {
          const chunk = toChunk(given);
          this.#left -= chunk.length;
          if (this.#left < 0) throw new TypeError('The FixedLengthStream got too many bytes.');
          if (chunk.length > 0) controller.enqueue(chunk);
        },
        flush: () => {
          if (this.#left > 0 && this.#left < Infinity) {
            throw new TypeError('The FixedLengthStream was closed with too few bytes.');
          }
        },
      },
      strategy as undefined,
    );
    const inner = Reflect.get(TransformStream.prototype, 'readable', this);
    const reader = (inner as ReadableStream<Uint8Array>).getReader();
    this.#readable = new (engine.use('streams', 'ReadableStream'))({
      type: 'bytes',
      async pull(controller) {
        const { done, value } = await reader.read();
        if (done) {
          controller.close();
          controller.byobRequest?.respond(0);
        } else {
          controller.enqueue(value);
        }
      },
      cancel: (reason) => reader.cancel(reason),
    });
  }

  override get readable(): ReadableStream<Uint8Array> {
    return this.#readable;
  }
}

/** A request or a response whose body is its readable side has a `Content-Length`. */
export class FixedLengthStream extends IdentityTransformStream {
  constructor(length: unknown, strategy: unknown = undefined) {
    super(strategy);
    fixLength(this, toUnsigned(typeof length === 'bigint' ? Number(length) : length, 'The length'));
  }
}

defineInterface(IdentityTransformStream, 'IdentityTransformStream');
defineInterface(FixedLengthStream, 'FixedLengthStream');
