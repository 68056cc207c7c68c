// Encodes what a host function has returned or thrown.
import { Outcome, RequestKind } from '../protocol/schema';
import { type Describer, Encoder, encode, encodeInto } from '../values/encode';
import { thrownOutcome } from '../values/outcome';
import { type Message, callBuffer } from './binding';
import type { Request } from './call';

/** Finds the handles in one result, which is an object. */
export interface Exporter extends Describer {
  /** Whether the script gets `undefined` in its place. It is asked again if encoding has `failed`. */
  withholds(result: object, failed: boolean): boolean;
  /** For a message that could not be finished. */
  abandon(): void;
  /** For a result that will not be sent. It cancels the streams in it. */
  discard(result: object): void;
}

export type Answer = { value: unknown; exporter?: Exporter | undefined } | { error: unknown };
type Returned = Exclude<Answer, { error: unknown }>;

/** Encodes until the time `until`, and returns the message once it is whole. */
export type Steps = (until: number) => Uint8Array | undefined;

const valueOf = ({ value, exporter }: Returned): unknown =>
  exporter?.withholds(value as object, false) ? undefined : value;

function failureOf({ value, exporter }: Returned, error: unknown): Uint8Array {
  exporter?.abandon();
  try {
    if (exporter?.withholds(value as object, true)) return encode(Outcome.returned, undefined);
  } catch {
    // A getter has thrown, perhaps for the second time.
  }
  exporter?.discard(value as object);
  return thrownOutcome(error);
}

function messageOf(answer: Answer): Message {
  if ('error' in answer) return thrownOutcome(answer.error);
  const { exporter } = answer;
  try {
    const value = valueOf(answer);
    // An empty message is `undefined`.
    if (value === undefined) return 0;
    const options = exporter && { handles: exporter };
    return encodeInto(callBuffer().piece, Outcome.returned, value, options);
  } catch (error) {
    return failureOf(answer, error);
  }
}

/** In one go. A number is the flags of an answer that has no message. */
export function answerOf(answer: Answer | number): Request {
  const message = typeof answer === 'number' ? 0 : messageOf(answer);
  return { kind: RequestKind.answer, argument: 0, message };
}

/** For an answer whose call has ended. */
export function discard(answer: Answer): void {
  if ('value' in answer) answer.exporter?.discard(answer.value as object);
}

export function stepsOf(answer: Answer): Steps {
  let encoder: Encoder | undefined;
  return (until) => {
    if ('error' in answer) return thrownOutcome(answer.error);
    try {
      encoder ??= new Encoder(Outcome.returned, valueOf(answer), { handles: answer.exporter });
      return encoder.step(until) ? encoder.message : undefined;
    } catch (error) {
      return failureOf(answer, error);
    }
  };
}
