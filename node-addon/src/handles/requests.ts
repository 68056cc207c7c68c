// Calls whose arguments and results may hold handles.
import { callBuffer } from '../channel/binding';
import type { CallConfig, Request } from '../channel/call';
import type { Channel } from '../channel/channel';
import { encodeInto } from '../values/encode';
import { writeFlat } from '../values/flat';
import { type Holder, Sending } from './sending';

export interface CallRequest extends Request {
  /** Set if the arguments hold handles. */
  sending?: Sending | undefined;
}

/** It may be in the call buffer, so use it at once. `args` has no getter of its own. */
export function requestOf(
  kind: number,
  name: string,
  args: unknown[],
  holder: Holder,
): CallRequest {
  const { piece } = callBuffer();
  const size = writeFlat(piece, name, args);
  if (size > 0) return { kind, argument: 0, message: size };
  const sending = new Sending(holder);
  try {
    const message = encodeInto(piece, name, args, { handles: sending });
    return { kind, argument: 0, message, sending: sending.hasHandles ? sending : undefined };
  } catch (error) {
    sending.abandon();
    throw error;
  }
}

/** See `Delivery` in engine/values.h. */
function asking(request: Request, { functions }: CallConfig): Request {
  return functions && request.argument === 0 ? { ...request, argument: 2 } : request;
}

export function run(channel: Channel, request: CallRequest, config: CallConfig): Promise<unknown> {
  const result = channel.call(asking(request, config), config);
  const { sending } = request;
  if (sending) {
    result.then(
      () => {
        sending.conclude();
      },
      (error: unknown) => {
        sending.fail(error, config);
      },
    );
  }
  return result;
}

export function runSync(
  channel: Channel,
  request: CallRequest,
  config: CallConfig,
  allowPending?: boolean,
): unknown {
  try {
    const result = channel.callSync(asking(request, config), config, allowPending);
    request.sending?.conclude();
    return result;
  } catch (error) {
    request.sending?.fail(error, config);
    throw error;
  }
}
