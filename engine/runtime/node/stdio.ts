// The process's streams. What is written goes to the tenant's console, and there is nothing to read.
import { inheritLazily } from './inherit';
import { type Class, type Method, lib, nodeError, wordsOf } from './lib';

interface Decoder {
  decode(bytes: unknown, options: object): string;
}

const decoders: Record<number, Decoder | undefined> = {};

/** To descriptor 1 or 2. A character's bytes may come in separate chunks. */
export function writeTo(fd: number, chunk: unknown, encoding?: unknown): void {
  let text = chunk;
  if (typeof chunk === 'string' && typeof encoding === 'string' && !/^utf-?8$/i.test(encoding)) {
    text = lib('buffer').Buffer.from(chunk, encoding);
  }
  if (ArrayBuffer.isView(text)) {
    const TextDecoder = engine.global('TextDecoder') as Class;
    decoders[fd] ??= new TextDecoder('utf-8', { ignoreBOM: true }) as Decoder;
    text = decoders[fd].decode(text, { stream: true });
  }
  if (chunk === null) throw nodeError('ERR_STREAM_NULL_VALUES');
  if (typeof text !== 'string') {
    const types = ['string', 'Buffer', 'TypedArray', 'DataView'];
    throw nodeError('ERR_INVALID_ARG_TYPE', 'chunk', types, chunk);
  }
  engine.use('console', 'write')(fd === 1 ? 'log' : 'error', text);
}

/** What packages ask to learn whether a stream is a terminal. */
const OF_TERMINALS = wordsOf('isTTY columns rows getColorDepth hasColors setRawMode then');

function newStream(fields: object, name: 'Readable' | 'Writable', options: object): object {
  const stream = Object.assign(Object.create({}) as object, fields);
  inheritLazily(
    stream,
    (key) => !OF_TERMINALS.includes(key as string),
    () => lib('stream')[name],
    (Parent) => {
      Parent.call(stream, options);
    },
  );
  return stream;
}

export function newOutput(fd: number): object {
  function write(chunk: unknown, encoding?: unknown, done: unknown = encoding): boolean {
    writeTo(fd, chunk, encoding);
    if (typeof done === 'function') engine.nextTick(() => void (done as Method)());
    return true;
  }
  /** It says that the stream has finished, and leaves it open for the next pipeline or call. */
  function end(this: { write: Method; emit: Method }, ...args: unknown[]): object {
    const done = typeof args.at(-1) === 'function' ? (args.pop() as Method) : undefined;
    if (args[0] !== undefined && args[0] !== null) this.write(args[0], args[1]);
    engine.nextTick(() => {
      done?.();
      this.emit('finish');
      this.emit('close');
    });
    return this;
  }
  const output = newStream({ fd, _isStdio: true, write, end }, 'Writable', {
    write(chunk: unknown, _: unknown, done: Method) {
      writeTo(fd, chunk);
      done();
    },
    // As in Node, it stays open after a pipeline has failed.
    destroy(this: { _undestroy: Method }, error: unknown, done: Method) {
      done(error);
      this._undestroy();
    },
  });
  engine.use('console', 'watchOutput')(fd === 1 ? 'log' : 'error', output as never, write);
  return output;
}

export const newInput = (): object =>
  newStream({ fd: 0 }, 'Readable', {
    read(this: { push: Method }) {
      this.push(null);
    },
  });
