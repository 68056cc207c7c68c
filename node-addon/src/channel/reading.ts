// Decodes the message of one reply, at once or in slices of the event loop's time.
import { now } from '../base/clock';
import { Outcome, ReplyKind } from '../protocol/schema';
import { Decoder } from '../values/decode';
import { FLAT_COST, readFlat } from '../values/flat';
import { failureOf, resultFailures } from '../values/outcome';
import { MalformedMessage, malformed } from '../values/reader';
import { callBuffer } from './binding';
import type { Call, Result } from './call';
import type { ChannelHost } from './host';
import { slowCopy } from './failures';
import type { Reply } from './wire';

/** A value gets this long, however little time its call has left. */
const LEAST_MS = 50;
/** The same value has a much larger cost in the host than its size in the tenant. */
const ARGUMENTS_FACTOR = 8;

/** A reply's values, and an upper estimate of their size in the host's heap; or why there are none. */
export type Contents =
  { values: unknown[]; cost: number; hasHandles?: boolean } | { error: unknown };

/** Makes the stand-ins in one message. */
export interface Importer {
  receive(description: unknown): object;
}

/** Without it, a tenant's messages have no handles. */
export interface ImportingHost extends ChannelHost {
  newImporter?(call: Call, isResult: boolean): Importer;
}

/** Decodes until the time `until`, and returns the contents once whole. Throws only MalformedMessage. */
export type Reading = (until: number) => Contents | undefined;

export function flatContentsOf({ bytes, size }: Reply): Contents | undefined {
  const values = readFlat(bytes, size);
  return values && { values, cost: FLAT_COST };
}

export function readingOf({ kind, bytes, size }: Reply, call: Call, host: ImportingHost): Reading {
  const { deadline } = call;
  const isInvoke = kind === ReplyKind.invoke;
  let importer: Importer | undefined;
  const receive = (description: unknown): object => {
    // What is thrown is only data.
    if (kind === ReplyKind.uncaught || decoder.values[0] !== Outcome.returned) malformed();
    importer ??= host.newImporter?.(call, !isInvoke) ?? malformed();
    return importer.receive(description);
  };
  const options = { receive, limit: isInvoke ? ARGUMENTS_FACTOR * host.account.limit : undefined };
  let decoder = new Decoder(bytes, 0, size, options);
  let limit: number | undefined;
  return (until) => {
    try {
      if (decoder.step(Math.min(until, limit ?? deadline))) return decoder;
      // The call buffer will be used for something else before the next step.
      if (limit === undefined && bytes === callBuffer().piece) {
        decoder = new Decoder(Buffer.from(bytes.subarray(0, size)), 0, size, options);
      }
      limit ??= Math.max(deadline, now() + LEAST_MS);
      return now() < limit ? undefined : { error: slowCopy() };
    } catch (error) {
      if (error instanceof MalformedMessage) throw error;
      if (!isInvoke && decoder.values[0] === Outcome.returned) resultFailures.add(error as Error);
      return { error };
    }
  };
}

/** In one go. */
export function contentsOf(reply: Reply, call: Call, host: ChannelHost): Contents {
  let contents = flatContentsOf(reply);
  if (contents) return contents;
  const reading = readingOf(reply, call, host);
  while (!(contents = reading(Infinity)));
  return contents;
}

export function resultOf(contents: Contents): Result {
  if ('error' in contents) return contents;
  const { values } = contents;
  return values[0] === Outcome.returned ? { value: values[1] } : { error: failureOf(values) };
}
