// What Request and Response share. Bytes become a stream only if a script asks for one.
import type { ReadableStream } from 'web-streams-polyfill';
import { isBufferSource, toBytes } from '../idl';
import type { Headers } from './headers';

type Bytes = Uint8Array<ArrayBuffer>;
type Stream = ReadableStream<Uint8Array>;

function isKind(value: unknown, kind: string): boolean {
  return Object.prototype.toString.call(value) === `[object ${kind}]`;
}

function isStream(value: unknown): value is Stream {
  return isKind(value, 'ReadableStream');
}

async function drain(stream: Stream): Promise<Bytes> {
  const chunks: Uint8Array[] = [];
  const reader = stream.getReader();
  for (let next; !(next = await reader.read()).done;) {
    if (!(next.value instanceof Uint8Array)) throw new TypeError("A body's chunks must be bytes.");
    chunks.push(next.value);
  }
  const bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

/** A body's data, which can be used once. */
export class Content {
  #data: Bytes | Stream;
  #taken = false;

  constructor(data: Bytes | Stream) {
    this.#data = data;
  }

  /** Gives `headers` the type that `init` implies, unless they have one. */
  static from(init: unknown, headers: Headers): Content | null {
    if (init === null || init === undefined) return null;
    if (init instanceof Content) return init;
    if (isBufferSource(init)) return new Content(toBytes(init).slice());
    if (isStream(init)) return new Content(init).take();
    const form = isKind(init, 'URLSearchParams');
    if (!headers.has('content-type')) {
      const type = form ? 'application/x-www-form-urlencoded' : 'text/plain';
      headers.set('content-type', `${type};charset=UTF-8`);
    }
    // A form is serialised by its own class, whatever a script has made of its `toString`.
    // eslint-disable-next-line @typescript-eslint/no-base-to-string -- it has one
    const text = form ? String(init) : init;
    return new Content(new (engine.use('encoding', 'TextEncoder'))().encode(text));
  }

  get data(): Bytes | Stream {
    return this.#data;
  }

  get used(): boolean {
    // The library has no public way to ask whether a stream has been read from.
    return this.#taken || Reflect.get(this.#data, '_disturbed') === true;
  }

  get stream(): Stream {
    const data = this.#data;
    if (!(data instanceof Uint8Array)) return data;
    const stream = new (engine.use('streams', 'ReadableStream'))({
      type: 'bytes',
      start: (controller) => {
        if (data.length > 0 && !this.#taken) controller.enqueue(data.slice());
        controller.close();
      },
    });
    if (this.#taken) stream.getReader();
    return (this.#data = stream);
  }

  /** Moves the data to a new Content. */
  take(): Content {
    this.#requireUsable();
    this.#taken = true;
    return new Content(this.#data);
  }

  clone(): Content {
    this.#requireUsable();
    if (this.#data instanceof Uint8Array) return new Content(this.#data.slice());
    const [kept, given] = this.#data.tee();
    this.#data = kept;
    return new Content(given);
  }

  async read(): Promise<Bytes> {
    const data = this.take().#data;
    return data instanceof Uint8Array ? data : drain(data);
  }

  #requireUsable(): void {
    if (this.used || (!(this.#data instanceof Uint8Array) && this.#data.locked)) {
      throw new TypeError('The body has been read already.');
    }
  }
}

export const contents = new WeakMap<Body, Content | null>();

export class Body {
  get body(): Stream | null {
    return contents.get(this)?.stream ?? null;
  }

  get bodyUsed(): boolean {
    return contents.get(this)?.used ?? false;
  }

  async bytes(): Promise<Bytes> {
    return contents.get(this)?.read() ?? new Uint8Array();
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return new (engine.use('encoding', 'TextDecoder'))().decode(await this.bytes());
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }
}
