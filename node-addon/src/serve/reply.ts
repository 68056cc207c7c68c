// What Node's `ServerResponse` needs, to send a site's response as the site gave it, or a refusal.
import { STATUS_CODES, type ServerResponse } from 'node:http';
import type { Sink } from '../http/stream';
import type { Fields } from '../protocol/http';
import { lingerAfter } from './request-body';

const DECLARED_LENGTH = /\ncontent-length:(\d{1,15})(?:\n|$)/;

/** The `Content-Length` to send, if any, for a body of `size` bytes. */
export function lengthOf(
  isHead: boolean,
  status: number,
  fields: Fields,
  size: number,
): string | undefined {
  if (status === 204 || status === 304) return undefined;
  const known = size === Infinity ? undefined : String(size);
  if (!isHead || status === 205) return known;
  // A framework answers HEAD without the body that GET would have, but may give its size.
  return DECLARED_LENGTH.exec(fields)?.[1] ?? (size === 0 ? undefined : known);
}

export function writeHead(
  response: ServerResponse,
  status: number,
  text: string,
  headers: string[],
): void {
  // Node skips its table of headers if given a list. A list may lose repeated names if other code
  // has set a header or wrapped this method, as Express and its middleware do.
  if (Object.hasOwn(response, 'writeHead') || response.getHeaderNames().length > 0) {
    for (let i = 0; i < headers.length; i += 2) {
      response.appendHeader(headers[i] ?? '', headers[i + 1] ?? '');
    }
    response.writeHead(status, text);
  } else {
    response.writeHead(status, text, headers);
  }
}

/** Middleware that replaces `write`, as Express's `compression` does, may hold a chunk and never call back. */
export function sinkOf(response: ServerResponse & { flush?(): void }): Sink {
  if (!Object.hasOwn(response, 'write')) return response;
  const waiting: (() => void)[] = [];
  response.on('drain', () => waiting.pop()?.());
  return {
    write(chunk, done) {
      if (response.write(chunk)) done();
      else waiting.push(done);
      response.flush?.();
    },
    end: () => response.end(),
  };
}

/** Ends a response that has begun, so that its client can tell that it is not whole. */
export function cutOff(response: ServerResponse): void {
  const { httpVersion, socket } = response.req;
  // HTTP/1.0, which nginx speaks by default, has no chunks: closing is how a whole body ends.
  const isPlainTcp = socket.remoteAddress !== undefined && !('encrypted' in socket);
  if (httpVersion === '1.0' && isPlainTcp && !socket.destroyed) socket.resetAndDestroy();
  response.destroy();
}

/** Answers with nothing but the status. If a response has begun, cuts it off, so that it shows. */
export function refuse(response: ServerResponse, status: number): void {
  if (response.writableEnded) return;
  if (response.headersSent) {
    cutOff(response);
    return;
  }
  response.statusCode = status;
  response.setHeader('content-type', 'text/plain');
  if (status === 429 || status === 503) response.setHeader('retry-after', 1);
  if (status === 408 || status === 413) response.setHeader('connection', 'close');
  if (status !== 408) lingerAfter(response);
  response.end(`${STATUS_CODES[status] ?? ''}\n`);
}
