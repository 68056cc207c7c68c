// One request, over the network or to another site, and its response as a tenant or the host's hook should see it.
import type { Readable } from 'node:stream';
import { FetchError, type Incoming, type Outgoing } from './client';
import { type Chunks, type Reserve, codingsIn, decodable, decode } from './decode';
import { valuesOf, without } from './head';

export interface Reply {
  status: number;
  statusText: string;
  /** Names and values in turn. What they say of the body's encoding and length is true. */
  headers: string[];
  body: Chunks | null;
  /** Of the body. It is Infinity if it is not known. */
  size: number;
  /** Where `body` will come from, unless that is decoded. A short body may be there already. */
  raw?: Readable;
}

/** The headers that are not true of a body once it is decoded. */
export const OF_ENCODING = ['content-encoding', 'content-length'];

export const hasBody = (method: string, status: number): boolean =>
  method !== 'HEAD' && status !== 204 && status !== 205 && status !== 304;

/** A range of encoded bytes cannot be decoded, so it keeps its encoding. */
export const codingsOf = (status: number, headers: string[]): string[] =>
  status === 206 ? [] : codingsIn(valuesOf(headers, 'content-encoding').join());

/** The message of an error of Node's or undici's has the host's addresses. */
function fail(message: string, error: unknown): never {
  throw error instanceof FetchError
    ? error
    : new FetchError(message, (error as (Error & { code?: unknown }) | null)?.code);
}

async function* guarded(chunks: Chunks): Chunks {
  try {
    yield* chunks;
  } catch (error) {
    fail("fetch could not read the response's body", error);
  }
}

/** It fails with a FetchError, and so does the reply's body. */
export async function transmit(
  request: Outgoing,
  send: (request: Outgoing) => Promise<Incoming>,
  reserve: Reserve,
): Promise<Reply> {
  const sent = request.headers.map((text, i, all) =>
    i % 2 === 1 && all[i - 1] === 'accept-encoding' ? decodable(text) : text,
  );
  const response = await send({ ...request, headers: sent }).catch((error: unknown) =>
    fail('fetch failed', error),
  );
  const { statusCode: status, body: raw } = response;
  // undici reads it as UTF-8. It is bytes, as a header is, or no response could copy it.
  const statusText = Buffer.from(response.statusText.replace(/\p{Cc}/gu, ' ')).toString('latin1');
  const codings = codingsOf(status, response.headers);
  // A response to HEAD, and a 304, lose them too, so that they agree with the response to GET.
  const headers = without(response.headers, codings[0] ? OF_ENCODING : []);
  if (!hasBody(request.method, status)) return { status, statusText, headers, body: null, size: 0 };
  // No request offers one, and the header that names it would not be relayed.
  if (
    valuesOf(headers, 'transfer-encoding').some((value) => !/^(?:chunked|identity)$/i.test(value))
  ) {
    throw new FetchError('fetch got a Transfer-Encoding other than chunked');
  }
  const body = codings.reduce<Chunks>(
    (chunks, coding) => decode(chunks, coding, reserve),
    raw[Symbol.asyncIterator](),
  );
  const size = Number(valuesOf(headers, 'content-length')[0] ?? Infinity);
  return { status, statusText, headers, body: guarded(body), size, ...(!codings[0] && { raw }) };
}
