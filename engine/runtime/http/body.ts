// What Request and Response share: headers, and a body that can be used once. The Headers object and
// the stream are made only if a script asks for them.
import type { Fields } from '../../../protocol/http';
import { isBufferSource, toBytes, toText } from '../shared/idl';
import { withDefault } from './fields';
import { exec, toWellFormed } from './strings';
import { type Headers, fieldsIn, newHeaders } from './headers';
import {
  type Bytes,
  type Data,
  type Source,
  type Stream,
  type Whole,
  bytesOf,
  isStream,
  isWhole,
  readAll,
  streamOf,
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

function isKind(value: unknown, kind: string): boolean {
  return Object.prototype.toString.call(value) === `[object ${kind}]`;
}

const isReadableStream = (value: unknown): value is Stream => isKind(value, 'ReadableStream');

function requireUsable(data: Data, taken: boolean): void {
  if (taken || (isStream(data) && (stateOf(data)._disturbed || data.locked))) {
    throw new TypeError('The body has been read already.');
  }
}

function textOf(whole: Whole): string {
  const text = typeof whole === 'string' ? toWellFormed(whole) : engine.readUtf8(whole);
  return exec(MARKED, text) ? text.slice(1) : text;
}

export let fill: (body: Body, fields: Fields, data: Data | null) => void;
export let fieldsOf: (body: Body) => Fields;
export let headersOf: (body: Body, immutable: boolean) => Headers;
export let hasData: (body: Body) => boolean;
/** Marks the body as used. */
export let takeData: (body: Body) => Data | null;
export let cloneData: (body: Body) => Data | null;

/** Converts what the standard calls a `BodyInit`, and adds the type that it implies to the headers. */
export function fillFromInit(body: Body, fields: Fields, init: unknown): void {
  if (typeof init === 'string') {
    fill(body, withDefault(fields, 'content-type', TEXT), init);
  } else if (init === null || init === undefined) {
    fill(body, fields, null);
  } else if (isBufferSource(init)) {
    fill(body, fields, toBytes(init).slice());
  } else if (isReadableStream(init)) {
    requireUsable(init, false);
    fill(body, fields, init);
  } else if (isKind(init, 'URLSearchParams')) {
    // A form is serialised by its own class, whatever a script has made of its `toString`.
    // eslint-disable-next-line @typescript-eslint/no-base-to-string -- it has one
    fill(body, withDefault(fields, 'content-type', FORM), String(init));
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

  static {
    fill = (body, fields, data) => {
      body.#fields = fields;
      body.#data = data;
    };
    fieldsOf = (body) => (body.#headers ? fieldsIn(body.#headers) : body.#fields);
    headersOf = (body, immutable) => (body.#headers ??= newHeaders(body.#fields, immutable));
    hasData = (body) => body.#data !== null;

    takeData = (body) => {
      const data = body.#data;
      if (data === null) return null;
      if (typeof data !== 'string' || body.#taken) requireUsable(data, body.#taken);
      body.#taken = true;
      if (typeof data === 'string' || !isStream(data)) return data;
      const origin = origins.get(data);
      if (origin === undefined) return data;
      data.getReader();
      stateOf(data)._disturbed = true;
      return origin;
    };

    cloneData = (body) => {
      const data = body.#data;
      if (data === null) return null;
      requireUsable(data, body.#taken);
      if (isWhole(data)) return typeof data === 'string' ? data : data.slice();
      const [kept, given] = (isStream(data) ? data : streamOf(data)).tee();
      body.#data = kept;
      return given;
    };
  }

  get body(): Stream | null {
    const data = this.#data;
    if (data === null || isStream(data)) return data;
    const stream = streamOf(this.#taken ? '' : data);
    if (this.#taken) stream.getReader();
    else origins.set(stream, data);
    return (this.#data = stream);
  }

  get bodyUsed(): boolean {
    const data = this.#data;
    return this.#taken || (data !== null && isStream(data) && stateOf(data)._disturbed);
  }

  async bytes(): Promise<Bytes> {
    const data = takeData(this) ?? '';
    return isWhole(data) ? bytesOf(data) : await readAll(data);
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    const data = takeData(this) ?? '';
    return (isWhole(data) ? bytesOf(data) : await readAll(data)).buffer;
  }

  async text(): Promise<string> {
    const data = takeData(this) ?? '';
    return textOf(isWhole(data) ? data : await readAll(data));
  }

  async json(): Promise<unknown> {
    const data = takeData(this) ?? '';
    return JSON.parse(textOf(isWhole(data) ? data : await readAll(data))) as unknown;
  }
}
