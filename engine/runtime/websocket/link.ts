// Joins a pair to a client. It runs in the request's call, which lasts as long as the connection.
import type { ResponseHead } from '../../../protocol/http';
import { Service } from '../../../protocol/schema';
import { ROOM, type SocketEvent } from '../../../protocol/websocket';
import { End } from './end';
import { Outbox, limitOutboxes } from './outbox';
import { type WebSocket, endOf } from './socket';

const read = engine.hostFunction(Service.read) as (handle: number) => Promise<SocketEvent>;
const closed = engine.hostFunction(Service.closed) as (handle: number) => Promise<boolean>;
const writeHead = engine.hostFunction(Service.write) as (
  handle: number,
  head: ResponseHead,
) => boolean;

/** A client that is this far behind must read before the script gets more of its messages. */
const PAUSE_BYTES = 4 * 2 ** 20;

/** Settles when the script has accepted `end`, or the client has left. */
function acceptance(handle: number, end: End): Promise<unknown> {
  return new Promise((resolve) => {
    end.onAccept = resolve as () => void;
    void engine.then(closed(handle), resolve, resolve);
  });
}

/** Gives false after the last. A loop in its place would keep each message until the next came. */
async function relayEvent(handle: number, end: End, outbox: Outbox): Promise<boolean> {
  const event = await read(handle);
  if (outbox.failure) end.fail(new Error(outbox.failure[1]));
  if (event === null) return false;
  if (typeof event === 'number') limitOutboxes(event);
  else if (event === ROOM) outbox.flush();
  else if (typeof event === 'string' || Array.isArray(event)) end.receive(event);
  else if (event instanceof ArrayBuffer) end.receive(new Uint8Array(event));
  else end.fail(new Error(event.error));
  return true;
}

async function relay(handle: number, end: End, outbox: Outbox): Promise<void> {
  if (!end.accepted) await acceptance(handle, end);
  while (await relayEvent(handle, end, outbox)) {
    while (outbox.memory > PAUSE_BYTES && (await outbox.waitForRoom())) outbox.flush();
  }
}

async function join(handle: number, socket: WebSocket, head: ResponseHead): Promise<void> {
  const client = endOf(socket);
  const server = client.peer;
  if (client.accepted) throw new TypeError('Return one end of a pair, and accept only the other.');
  if (client.returned || !(server instanceof End)) {
    throw new TypeError('This WebSocketPair has been given to a client already.');
  }
  client.returned = true;
  const outbox = new Outbox(handle);
  server.peer = outbox;
  const finish = (): void => {
    outbox.close();
    server.disconnect();
  };
  // If the call is stopped, the script must still hear that the socket has gone.
  const hook = engine.whenDropped(finish);
  try {
    if (!writeHead(handle, head)) return;
    for (let frame; (frame = client.inbox.shift()) !== undefined;) outbox.post(frame);
    await relay(handle, server, outbox);
  } finally {
    engine.forgetDropped(hook);
    finish();
  }
}

/**
 * Answers a request with `head`, and gives `socket` to its client. It settles when the client has
 * gone, and all that is `pending` has settled.
 */
export async function connect(
  handle: number,
  socket: WebSocket,
  head: ResponseHead,
  pending: Promise<unknown>[],
): Promise<undefined> {
  await join(handle, socket, head);
  for (const work of pending) await work;
  return undefined;
}
