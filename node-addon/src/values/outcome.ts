// How a call ended, as a message: in both directions.
import { Outcome } from '../protocol/schema';
import { encode } from './encode';
import { cloneError, tooLarge } from './format';
import { standInFor, uncopyable } from './host-errors';
import { MalformedMessage } from './reader';

/** What a tenant's outcome makes the host throw. */
export function failureOf([outcome, thrown]: unknown[]): unknown {
  switch (outcome) {
    case Outcome.threw:
      return thrown;
    case Outcome.tooLarge:
      return tooLarge();
    case Outcome.uncopyable:
      return cloneError('What the tenant threw could not be cloned.');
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
