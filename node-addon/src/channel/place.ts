// A timeout says where the script was. Finding that out may run the tenant's code, to apply a source
// map, so it is a call of its own, with its own limits.
import { RequestKind } from '../protocol/schema';
import type { Call, CallConfig, Request, Result } from './call';

/** A source map takes at most a third of that turn. */
export const WHERE = { timeoutMs: 2000, turnLimitMs: 600 } satisfies CallConfig;

const MAX_LENGTH = 16_384;

export function whereRequest({ id }: Call): Request {
  return { kind: RequestKind.where, argument: id, message: 0 };
}

const places = new WeakMap<Error, string>();

/** The script's frames alone, if `error` has any. */
export const placeOf = (error: Error): string | undefined => places.get(error);

/** Puts the script's frames, which are hostile, above the host's. */
export function addPlace(error: Error, answer: Result | undefined): void {
  const frames = answer && 'value' in answer ? answer.value : undefined;
  if (typeof frames !== 'string' || !frames.startsWith('\n')) return;
  const head = `${error.name}: ${error.message}`;
  // The copy keeps none of a longer string.
  const bounded = Buffer.from(frames.slice(0, MAX_LENGTH)).toString();
  places.set(error, bounded);
  error.stack = head + bounded + (error.stack?.slice(head.length) ?? '');
}
