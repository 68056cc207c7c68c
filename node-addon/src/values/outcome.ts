// How a call ended, as a message: in both directions.
import { Outcome } from '../protocol/schema';
import { encode } from './encode';
import { cloneError, tooLarge } from './format';
import { standInFor, uncopyable } from './host-errors';
import { MalformedMessage } from './reader';

/** The errors of calls that returned well, but whose results could not be copied. */
export const resultFailures = new WeakSet<object>();

/** What a tenant's outcome makes the host throw. */
export function failureOf(values: unknown[]): unknown {
  const [outcome, thrown] = values;
  switch (outcome) {
    case Outcome.threw:
      return thrown;
    case Outcome.tooLarge:
      return tooLarge();
    case Outcome.uncopyable:
      if (values.length < 2) return cloneError('What the tenant threw could not be cloned.');
      if (typeof thrown === 'object' && thrown) resultFailures.add(thrown);
      return thrown;
    default:
      throw new MalformedMessage();
  }
}

export function thrownOutcome(thrown: unknown): Buffer {
  try {
    return encode(Outcome.threw, standInFor(thrown));
  } catch {
    return encode(Outcome.threw, uncopyable());
  }
}
