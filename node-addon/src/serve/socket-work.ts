// The timers of a site that has WebSockets. One that a socket has set often serves others too, as a
// room's ticker does, and for far longer than a request would last.
import { now } from '../base/clock';
import type { Call, CallConfig, Request } from '../channel/call';
import type { Channel } from '../channel/channel';

/** A call that keeps sending may use this much of a core. */
const CPU_SHARE = 1 / 4;

/** When each call that has sent a message may next have its CPU time renewed. */
const renewAt = new WeakMap<Call, number>();
/** How many calls of each tenant have outlived their sockets. */
const kept = new WeakMap<Channel, { count: number }>();

/** The engine drops timers that are due after a call's first deadline, so it is told of none. */
export function callForSocket(
  channel: Channel,
  request: Request,
  config: CallConfig,
): Promise<unknown> {
  const result = channel.call(request, { ...config, timeoutMs: Infinity });
  const call = channel.latestCall;
  if (call) channel.setDeadline(call, now() + config.timeoutMs);
  return result;
}

/** For a call that sends on an open socket. */
export function renewSender(channel: Channel, call: Call): void {
  const [time, due] = [now(), renewAt.get(call)];
  if (due !== undefined && time < due) return;
  renewAt.set(call, time + (call.config.cpuLimitMs ?? Infinity) / CPU_SHARE);
  if (due !== undefined) channel.renewCpuLimit(call);
}

/** Takes the deadline from the call of a socket that has closed, unless `most` others have none. */
export function keepWork(channel: Channel, call: Call | undefined, most: number): void {
  const others = kept.get(channel) ?? { count: 0 };
  if (call?.ended !== false || others.count >= most) return;
  kept.set(channel, others);
  others.count++;
  call.onEnd(() => others.count--);
  channel.setDeadline(call, Infinity);
}
