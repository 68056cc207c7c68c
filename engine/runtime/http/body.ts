// What Request and Response share: headers, and a body that can be used once. The Headers object and
// the stream are made only if a script asks for them.
import { type Fields, MAX_CHUNK } from '../../../protocol/http';
import type { Blob, Content } from '../blob';
import type { AbortSignal } from '../events';
import type { FormData } from '../form-data';
import { isBufferSource, isObject, toText } from '../shared/idl';
import { copyOf, join, sizeOf } from './bytes';
import { getField, withDefault } from './fields';
import { exec, toWellFormed } from './strings';
import { type Headers, fieldsIn, newHeaders } from './headers';
import {
  type Bytes,
  type Data,
  PiecesSource,
  type Source,
  type Stream,
  StreamSource,
  type Whole,
  bytesOf,
  copyOfData,
  isStream,
  isWhole,
  piecesIn,
  readAll,
  streamOf,
  textStreamOf,
} from './source';

const TEXT = 'text/plain;charset=UTF-8';
const FORM = 'application/x-www-form-urlencoded;charset=UTF-8';
const MARKED = /^\ufeff/;

/**
 * The data behind each stream that `body` has made. `new Response(other.body, other)` is how scripts
 * copy a response, and the copy is then sent as the original would be: with its size, and no stream.
 */
const origins = new WeakMap<Stream, Whole | Source>();

/** The library has no public way to ask whether a stream has been read from. */
const stateOf = (stream: Stream) => stream as unknown as { _disturbed: boolean };

function requireUsable(data: Data, taken: boolean): void {
  if (taken || (isStream(data) && (stateOf(data)._disturbed || data.locked))) {
    throw new TypeError('The body has been read already.');
  }
}

/** Locks `stream` for good, and returns what there is to read from it. */
function takeStream(stream: Stream): Whole | Source {
  const source = new StreamSource(stream);
  stateOf(stream)._disturbed = true;
  return origins.get(stream) ?? source;
}

function textOf(whole: Whole): string {
  const text = typeof whole === 'string' ? toWellFormed(whole) : engine.readUtf8(whole);
  return exec(MARKED, text) ? text.slice(1) : text;
}

export let fill: (body: Body, fields: Fields, data: Data | null) => void;
export let fieldsOf: (body: Body) => Fields;
export let headersOf: (body: Body, immutable: boolean) => Headers;
export let dataOf: (body: Body) => Data | null;
/** Marks the body as used. */
export let takeData: (body: Body) => Whole | Source | null;
/** Gives `to` the headers of `from`, and a body with the same bytes. */
export let cloneBody: (from: Body, to: Body) => void;
/** Once `signal` is aborted, the body cannot be read, even if it has all arrived. */
export let abortWith: (body: Body, signal: AbortSignal | undefined) => void;

function fillFromContent(body: Body, fields: Fields, { pieces, type }: Content): void {
  const data = sizeOf(pieces) <= MAX_CHUNK ? join(pieces) : new PiecesSource(pieces);
  fill(body, type === '' ? fields : withDefault(fields, 'content-type', type.trim()), data);
}

/** Converts what the standard calls a `BodyInit`, and adds the type that it implies to the headers. */
export function fillFromInit(body: Body, fields: Fields, init: unknown): void {
  if (typeof init === 'string') fill(body, withDefault(fields, 'content-type', TEXT), init);
  else if (init === null || init === undefined) fill(body, fields, null);
  else if (isBufferSource(init)) fill(body, fields, copyOf(init));
  else if (isObject(init)) fillFromObject(body, fields, init);
  else fillFromInit(body, fields, toText(init));
}

function fillFromObject(body: Body, fields: Fields, init: object): void {
  // The tag spares the commonest kinds the loading of other parts.
  const tag = Object.prototype.toString.call(init);
  if (tag === '[object ReadableStream]') {
    requireUsable(init as Stream, false);
    fill(body, fields, init as Stream);
  } else if (tag === '[object URLSearchParams]') {
    // A form is serialised by its own class, whatever a script has made of its `toString`.
    // eslint-disable-next-line @typescript-eslint/no-base-to-string -- it has one
    fill(body, withDefault(fields, 'content-type', FORM), String(init));
  } else if (engine.use('blob', 'isBlob')(init)) {
    fillFromContent(body, fields, engine.use('blob', 'contentOf')(init));
  } else if (engine.use('form-data', 'isFormData')(init)) {
    fillFromContent(body, fields, engine.use('form-data', 'encodeForm')(init));
  } else if (typeof Reflect.get(init, Symbol.asyncIterator) === 'function') {
    // As in Node, for its own streams and for generators.
    const stream = engine.use('streams', 'ReadableStream').from(init as AsyncIterable<Bytes>);
    fill(body, fields, new StreamSource(stream, true));
  } else {
    fillFromInit(body, fields, toText(init));
  }
}

export class Body {
  /** Once there are `#headers`, those hold the fields. */
  #fields: Fields = '';
  #headers: Headers | undefined;
  #data: Data | null = null;
  #taken = false;
  #signal: AbortSignal | undefined;

  static {
    fill = (body, fields, data) => {
      body.#fields = fields;
      body.#data = data;
    };
    fieldsOf = (body) => (body.#headers ? fieldsIn(body.#headers) : body.#fields);
    headersOf = (body, immutable) => (body.#headers ??= newHeaders(body.#fields, immutable));
    dataOf = (body) => body.#data;
    abortWith = (body, signal) => {
      body.#signal = signal;
    };

    takeData = (body) => {
      const data = body.#data;
      if (data === null) return null;
      if (typeof data !== 'string' || body.#taken) requireUsable(data, body.#taken);
      body.#taken = true;
      if (typeof data !== 'string' && isStream(data)) return takeStream(data);
      // The message may be kept for long after its data is needed.
      body.#data = '';
      return data;
    };

    cloneBody = (from, to) => {
      let data = from.#data;
      let copy: Data | null | undefined = null;
      if (data !== null) {
        requireUsable(data, from.#taken);
        if (isStream(data) && origins.has(data)) data = takeStream(data);
        // Without a tee, both keep their size, and can be sent again after a redirect.
        copy = copyOfData(data);
        if (copy === undefined) {
          const branches = (isStream(data) ? data : streamOf(data)).tee();
          data = branches[0];
          copy = branches[1];
        }
        from.#data = data;
      }
      fill(to, fieldsOf(from), copy);
      to.#signal = from.#signal;
    };
  }

  get body(): Stream | null {
    const data = this.#data;
    if (data === null || isStream(data)) return data;
    const stream = streamOf(data, this.#signal);
    if (this.#taken) takeStream(stream);
    else origins.set(stream, data);
    return (this.#data = stream);
  }

  get bodyUsed(): boolean {
    const data = this.#data;
    return this.#taken || (data !== null && isStream(data) && stateOf(data)._disturbed);
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    const data = this.#take();
    return (isWhole(data) ? bytesOf(data) : await readAll(data)).buffer;
  }

  async blob(): Promise<Blob> {
    const data = this.#take();
    const pieces = isWhole(data) ? [bytesOf(data)] : (piecesIn(data) ?? [await readAll(data)]);
    const type = this.#mimeType();
    return engine.use('blob', 'newBlob')(
      pieces,
      type ? engine.use('mime', 'writeMimeType')(type) : '',
    );
  }

  async bytes(): Promise<Bytes> {
    const data = this.#take();
    return isWhole(data) ? bytesOf(data) : await readAll(data);
  }

  async formData(): Promise<FormData> {
    const data = this.#take();
    const bytes = isWhole(data) ? bytesOf(data) : await readAll(data);
    return engine.use('form-data', 'decodeForm')(bytes, this.#mimeType());
  }

  async json(): Promise<unknown> {
    const data = this.#take();
    return JSON.parse(textOf(isWhole(data) ? data : await readAll(data))) as unknown;
  }

  async text(): Promise<string> {
    const data = this.#take();
    return textOf(isWhole(data) ? data : await readAll(data));
  }

  textStream(): object {
    return textStreamOf(takeData(this) ?? '', this.#signal);
  }

  #take(): Whole | Source {
    const data = takeData(this);
    if (data !== null) this.#signal?.throwIfAborted();
    return data ?? '';
  }

  #mimeType() {
    const header = getField(fieldsOf(this), 'content-type', ', ');
    return header === null ? undefined : engine.use('mime', 'extractMimeType')(header);
  }
}

/** In Web IDL, `Body` is a mixin: its members are each class's own. */
export function includeBody({ prototype }: { prototype: object }): void {
  const members = Object.getOwnPropertyDescriptors(Body.prototype);
  Reflect.deleteProperty(members, 'constructor');
  Object.defineProperties(prototype, members);
  Object.setPrototypeOf(prototype, Object.prototype);
}
