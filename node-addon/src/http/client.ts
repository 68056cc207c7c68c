// The HTTP client behind tenants' `fetch`. A host wraps its own clients to add trace headers, tokens,
// client certificates and proxies, none of which is for a tenant. So this one is a private copy of
// undici, which shares nothing with the others in the process (build/lib/vendor.mjs).
import type { Readable } from 'node:stream';
import type * as Tls from 'node:tls';
import type * as Undici from 'undici';

export interface Response {
  statusCode: number;
  statusText: string;
  /** Names and values in turn. */
  headers: string[];
  body: Readable;
}

type Library = Pick<typeof Undici, 'Agent' | 'buildConnector'> & {
  request: (this: Undici.Agent, options: object) => Promise<Response>;
};
type Connector = Undici.buildConnector.connector;

/* eslint-disable @typescript-eslint/no-require-imports -- most hosts need never load these */
let loaded: Library | undefined;
/** @internal Loading takes longer than a turn of the event loop should, so call it in advance. */
export const undici = (): Library => (loaded ??= require('../vendor/undici.js') as Library);
const tls = (): typeof Tls => require('node:tls') as typeof Tls;
/* eslint-enable @typescript-eslint/no-require-imports */

function secureConnector(): Connector {
  // Given a context, Node ignores any certificate that a wrapper of tls.connect() adds.
  const connect = undici().buildConnector({ secureContext: tls().createSecureContext() });
  return (options, done) => {
    connect(options, (error, socket) => {
      if (error) {
        done(error, null);
      } else if (Object.keys((socket as Tls.TLSSocket).getCertificate() ?? {}).length > 0) {
        // A wrapper has put one in the context itself.
        socket.destroy();
        done(
          Object.assign(new Error("The host's certificate"), { code: 'ERR_DONKY_DENIED' }),
          null,
        );
      } else {
        done(null, socket);
      }
    });
  };
}

function createAgent(): Undici.Agent {
  const plain = undici().buildConnector({});
  let secure: Connector | undefined;
  return new (undici().Agent)({
    connect(options, done) {
      (options.protocol === 'https:' ? (secure ??= secureConnector()) : plain)(options, done);
    },
  });
}

let agent: Undici.Agent | undefined;

export function send(
  { origin, pathname, search }: URL,
  method: string,
  headers: string[],
  body: Uint8Array | Readable | null,
  signal: AbortSignal,
): Promise<Response> {
  const options = { origin, path: pathname + search, method, headers, body, signal };
  return undici().request.call((agent ??= createAgent()), { ...options, responseHeaders: 'raw' });
}
