// Gives the event loop's time to the channels that have something for the host. All of a thread's
// tenants ring one pipe, so a batch of replies from any number of them costs one wake-up.
import { AsyncResource } from 'node:async_hooks';
import { Socket } from 'node:net';
import { setImmediate } from 'node:timers';
import { SLICE_MS, now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { callBuffer } from './binding';

export interface Attended {
  /** The domain's. */
  readonly id: number;
  /** Works until the time `until`. Returns whether to look again at the next ring. */
  attend(until: number): boolean;
}

/** The channels that have calls, which keeps them from being collected. */
const open = new Map<number, Attended>();
/** Those that may have something, in the order of their turns. */
const active = new Set<Attended>();
/** Otherwise the first caller's AsyncLocalStorage would be kept, and shown to the others. */
const scope = new AsyncResource('DonkyDoorbell');
let socket: Socket | undefined;
let holds = 0;
let scheduled = false;

function attendAll(): void {
  const { native } = callBuffer();
  for (let id; (id = native.takeAlarmed()) !== undefined;) {
    const channel = open.get(id);
    if (channel) active.add(channel);
  }
  const until = now() + SLICE_MS;
  let left = active.size;
  for (const channel of active) {
    if (left-- === 0) break;
    active.delete(channel);
    if (channel.attend(until)) active.add(channel);
    if (left > 0 && now() >= until) {
      schedule();
      break;
    }
  }
}

/** Looks at the active channels soon, though the doorbell may not ring. */
function schedule(): void {
  if (scheduled) return;
  scheduled = true;
  setImmediate(() => {
    scheduled = false;
    scope.runInAsyncScope(attendAll);
  });
}

/** Call it before a tenant is made, so that no call can fail for want of a descriptor. */
export function listen(): void {
  if (socket) return;
  const fd = callBuffer().native.openDoorbell();
  if (fd === undefined) {
    throw new DonkyError('ERR_DONKY_LIMIT', 'A tenant could not be created: too many open files');
  }
  const onread = { buffer: Buffer.alloc(4096), callback: () => (attendAll(), true) };
  const options = { fd, readable: true, writable: false, onread };
  socket = scope.runInAsyncScope(() => new Socket(options).unref());
}

export function setOpen(channel: Attended, isOpen: boolean): void {
  if (isOpen) open.set(channel.id, channel);
  else open.delete(channel.id);
}

/** With `soon`, there is work that no ring will announce. */
export function activate(channel: Attended, soon = false): void {
  active.add(channel);
  if (soon) schedule();
}

/** Node stays alive while the sum of the changes is above 0. */
export function hold(change: 1 | -1): void {
  holds += change;
  if (holds === 0) socket?.unref();
  else if (holds === change) socket?.ref();
}

/** Blocks this thread. The ring may have been for another channel, which is attended to later. */
export function awaitRing(ms: number): void {
  callBuffer().native.awaitDoorbell(Math.max(0, ms * 1000));
  schedule();
}
