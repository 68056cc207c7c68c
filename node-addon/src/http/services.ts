// The host functions behind a tenant's `fetch` and behind every body. protocol/http.ts explains them.
import type { HandleTable } from '../base/handle-table';
import { Semaphore } from '../base/semaphore';
import type { Account } from '../channel/account';
import type { Call } from '../channel/call';
import { MAX_CONNECTIONS } from '../protocol/http';
import { denied, send } from './client';
import { CONNECTION_BYTES, Fetch, type Transport } from './fetch';
import { Hook } from './hook';
import { transmit } from './network';
import type { FetchOptions } from './options';
import { Origins } from './origins';
import { type HttpStream, OVER } from './stream';

/** The sites that a tenant may call. */
export interface Peers {
  /** It throws for any other `site`, which is hostile. */
  transportTo(site: unknown, call: Call, host: HttpHost): Transport;
  /** For `CallConfig.chain`. */
  chainOf(call: Call): object;
}

/** A tenant's Host. */
export interface HttpHost {
  readonly streams: HandleTable<HttpStream>;
  readonly account: Account;
  readonly peers: Peers | undefined;
}

function networkFor(options: FetchOptions | undefined, account: Account): Transport {
  const origins = new Origins(options?.allowedOrigins ?? []);
  const hook =
    options?.onRequest && new Hook(options.onRequest, origins, { bytes: 0, limit: account.limit });
  return {
    connections: new Semaphore(MAX_CONNECTIONS),
    bytes: CONNECTION_BYTES,
    send(request, reserve, work) {
      const reach = origins.reachOf(request.url);
      if (!hook) return transmit(request, send.bind(undefined, reach), reserve);
      // The channel is in the middle of a step, and the hook may call the tenant.
      return Promise.resolve().then(() => hook.run(request, reserve, work));
    },
  };
}

/** The arguments are hostile. */
export function httpServices(host: HttpHost, options: FetchOptions | undefined) {
  const { streams, account } = host;
  const network = networkFor(options, account);
  return {
    /** Waits for a connection. Gives its handle, the size of the largest body to read whole, and whether it outlives its call. */
    fetch: ([site]: unknown[], call: Call) =>
      new Promise((resolve) => {
        const transport = site === undefined ? network : host.peers?.transportTo(site, call, host);
        if (!transport) throw denied('The tenant is bound to no site');
        void transport.connections.hold(async () => {
          if (call.ended) {
            resolve(undefined);
            return;
          }
          const stream = new Fetch(transport, account);
          const handle = streams.add(stream);
          resolve([handle, account.limit / 4, call.lasting]);
          const release = call.addConnection(() => {
            stream.cancel();
          });
          await stream.closed();
          release();
          streams.delete(handle);
          await stream.released();
        });
      }),
    read: ([handle]: unknown[]) =>
      streams.get(handle)?.read() ?? Promise.reject(new TypeError(OVER)),
    write: ([handle, frame]: unknown[], call: Call) =>
      streams.get(handle)?.write(frame, call) ?? false,
    cancel: ([handle]: unknown[]) => streams.get(handle)?.cancel(),
    closed: ([handle]: unknown[]) => streams.get(handle)?.closed() ?? false,
  };
}
