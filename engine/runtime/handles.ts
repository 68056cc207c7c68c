// The tenant's side of protocol/handles.ts: what the codec and the host's requests call.
import { type Description, Kind, type Report, type Response } from '../../protocol/handles';
import { Service } from '../../protocol/schema';
import { LOCKED, isIterable, isWebStream } from '../../protocol/streams';
import * as exported from './handles/exported';
import * as imported from './handles/imported';

export { call, cancel, read } from './handles/exported';

const askHost = engine.hostFunction(Service.handle) as (...report: Report) => Response;

/** See engine/handles/handles.h. Undefined means that `value` is copied, if it can be. */
export function send(
  value: object,
  call: number,
  isResult: boolean,
  withFunctions: boolean,
): Description | Error | undefined {
  const add = (kind: number): number => exported.add(kind, value, call, isResult);
  const isFunction = typeof value === 'function';
  const isSource = !isFunction && isIterable(value);
  const isStream = isSource && isWebStream(value);
  try {
    if (isStream && value.locked) return new Error(LOCKED);
  } catch {
    // It only inherits from the class.
    return undefined;
  }
  // Where the host takes functions, it expects one that it can call.
  const original = isFunction && withFunctions ? undefined : imported.ticketOf(value);
  // The new ticket keeps the stand-in until the host has read the message.
  if (original !== undefined) return [Kind.original, add(Kind.original), original];
  if (isFunction) {
    if (!withFunctions) return undefined;
    const ticket = add(Kind.function);
    return [Kind.function, ticket, exported.identityOf(value, ticket)];
  }
  if (!isSource) return undefined;
  const kind = isStream ? Kind.stream : Kind.iterator;
  const ticket = add(kind);
  return [kind, ticket, ticket];
}

export function receive(description: Description): unknown {
  if (description[0] !== Kind.original) return imported.add(description);
  imported.giveBack(description[1]);
  return exported.original(description[2]);
}

export function exchange(): void {
  const pressed = exported.isPressed(imported.collect);
  let audits = pressed || exported.wantsAudit();
  for (let again = true, first = true; again; first = audits = false) {
    const forgotten = imported.forgotten();
    const [released, doubtful, held] = askHost(forgotten, pressed && first, audits);
    exported.release(released);
    if (held) exported.audit(held);
    again = imported.confirm(forgotten, doubtful);
  }
  if (pressed) exported.relieve(imported.collect);
}
