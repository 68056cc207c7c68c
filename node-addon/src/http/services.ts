// The host functions behind a tenant's `fetch` and behind every body. protocol/http.ts explains them.
import type { HandleTable } from '../base/handle-table';
import { Semaphore } from '../base/semaphore';
import type { Account } from '../channel/account';
import type { Call } from '../channel/call';
import { MAX_CONNECTIONS } from '../protocol/http';
import { Fetch } from './fetch';
import { Hook } from './hook';
import type { FetchOptions } from './options';
import { Origins } from './origins';
import { type HttpStream, OVER } from './stream';

/** The arguments are hostile. */
export function httpServices(
  streams: HandleTable<HttpStream>,
  account: Account,
  options: FetchOptions | undefined,
) {
  const origins = new Origins(options?.allowedOrigins ?? []);
  const hook =
    options?.onRequest && new Hook(options.onRequest, origins, { bytes: 0, limit: account.limit });
  const connections = new Semaphore(MAX_CONNECTIONS);
  return {
    /** Waits for a connection. Gives its handle, the size of the largest body to read whole, and whether it outlives its call. */
    fetch: (_: unknown[], call: Call) =>
      new Promise((resolve) => {
        void connections.hold(async () => {
          if (call.ended) {
            resolve(undefined);
            return;
          }
          const stream = new Fetch(origins, hook, account);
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
