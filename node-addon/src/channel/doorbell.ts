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
  /** For this file: whether it is in `active`. */
  active: boolean;
}

/** The channels that have calls, which keeps them from being collected. */
const open = new Map<number, Attended>();
/** Those that may have something, in the order of their turns. */
let active: Attended[] = [];
/** Otherwise the first caller's AsyncLocalStorage would be kept, and shown to the others. */
const scope = new AsyncResource('DonkyDoorbell');
let socket: Socket | undefined;
let holds = 0;
let scheduled = false;

function attendAll(): void {
  const { native } = callBuffer();
  for (let id; (id = native.takeAlarmed()) !== undefined;) {
    const channel = open.get(id);
    if (channel) activate(channel);
  }
  const until = now() + SLICE_MS;
  const turns = active;
  active = [];
  for (const [i, channel] of turns.entries()) {
    if (i > 0 && now() >= until) {
      active = turns.slice(i).concat(active);
      schedule();
      return;
    }
    channel.active = false;
    if (channel.attend(until)) activate(channel);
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
  if (!channel.active) active.push(channel);
  channel.active = true;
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
