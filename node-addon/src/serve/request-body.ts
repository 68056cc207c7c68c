// The body of a client's request, before a site reads it and after a site has stopped.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2Stream } from 'node:http2';

/** How long a request waits for a short body that is not in the packet with its head. */
const BODY_WAIT_MS = 20;
/** How long a client may go on sending a body after its response. */
const LINGER_MS = 30_000;

/** It is Infinity if the client has not said. */
export function sizeOf(request: IncomingMessage & { stream?: Http2Stream }): number {
  const { headers } = request;
  if (headers['transfer-encoding']) return Infinity;
  // In HTTP/2, no header need announce a body.
  return Number(
    headers['content-length'] ?? (request.stream?.endAfterHeaders === false ? Infinity : 0),
  );
}

/** Whether the client has asked for `100 Continue`. Node sends it unless 'checkContinue' is heard. */
export function awaitsContinue(response: ServerResponse): boolean {
  const { headers, httpVersion } = response.req;
  if (headers.expect === undefined || httpVersion !== '1.1' || response.headersSent) return false;
  return !(response as { _sent100?: boolean })._sent100;
}

export function inviteBody(response: ServerResponse): void {
  if (awaitsContinue(response)) response.writeContinue();
}

/** Gives a short body of `size` bytes the time to arrive. Then it calls `go`. */
export function awaitShortBody(response: ServerResponse, size: number, go: () => void): void {
  const request = response.req;
  // Node announces a request before it parses the rest of the packet.
  setImmediate(() => {
    if (request.complete || size > request.readableHighWaterMark || awaitsContinue(response)) {
      go();
      return;
    }
    const check = (late = false): void => {
      if (!late && request.readableLength < size) return;
      clearTimeout(timer);
      request.off('readable', check);
      go();
    };
    const timer = setTimeout(check, BODY_WAIT_MS, true);
    request.on('readable', check);
  });
}

/** Reads the rest of the body to its end, and keeps none of it. */
export function dropBody(request: IncomingMessage): void {
  // A stream with no listener for its data may stop flowing once those for 'readable' have gone.
  request
    .removeAllListeners('readable')
    .on('data', () => undefined)
    .resume();
}

/**
 * For a response that may end before its request has. Node reads and drops the rest of the body, with
 * no limit. Or it closes the connection, and the reset that the next bytes cause can overtake the
 * response. Here the client has a while to finish or to notice.
 */
export function lingerAfter(response: ServerResponse): void {
  response.prependOnceListener('finish', () => {
    const request = response.req;
    const { socket } = request;
    if (request.complete || sizeOf(request) === 0) return;
    const timer = setTimeout(() => socket.destroy(), LINGER_MS).unref();
    const stop = (): void => {
      clearTimeout(timer);
      socket.off('close', stop);
      Reflect.deleteProperty(socket, 'destroySoon');
      if (socket.writableEnded) socket.destroySoon();
    };
    // This is how Node closes a connection after its last response.
    socket.destroySoon = () => void socket.end();
    socket.on('close', stop);
    request.on('end', stop);
  });
}
