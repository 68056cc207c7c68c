// Node's HTTP server, with settings that leave a request's limits to its site.
import { type RequestListener, type Server, createServer } from 'node:http';
import { MAX_HEADERS, MAX_HEAD_SIZE } from '../http/head';

/** Longer than a balancer keeps an idle connection, so that it is the one to close it. */
const KEEP_ALIVE_MS = 75_000;
const HEAD_MS = 60_000;

/** `listener` gives each request to a handler, which sends `100 Continue` if a site wants the body. */
export function createServerFor(listener: RequestListener): Server {
  const options = {
    keepAliveTimeout: KEEP_ALIVE_MS,
    headersTimeout: HEAD_MS,
    // A site's `timeoutMs` ends an upload that stalls. One that makes progress may take any time.
    requestTimeout: 0,
    maxHeaderSize: MAX_HEAD_SIZE,
  };
  const server = createServer(options, listener).on('checkContinue', listener);
  // Node drops further headers in silence. With one too many, the handler refuses the request.
  server.maxHeadersCount = MAX_HEADERS + 1;
  return server;
}
