// How a call ended, as a message: in both directions.
import { types } from 'node:util';
import { DonkyError } from './errors';
import { Outcome } from './protocol';
import { define } from './values/decode';
import { encode, fieldsOf } from './values/encode';
import { cloneError, tooLarge } from './values/format';
import { MalformedMessage } from './values/reader';

function withFields(thrown: unknown, fields: unknown): unknown {
  if (!types.isNativeError(thrown)) return thrown;
  if (typeof fields !== 'object' || fields === null) throw new MalformedMessage();
  // A typed array or a String object would list millions of keys.
  if (Object.getPrototypeOf(fields) !== Object.prototype) throw new MalformedMessage();
  for (const [key, value] of Object.entries(fields)) {
    // Code that handles errors takes these for strings, and calls their methods.
    const textual = key === 'name' || key === 'message' || key === 'stack';
    if (textual ? typeof value !== 'string' || value === thrown[key] : key in Object.prototype)
      continue;
    define(thrown, key, value, !textual);
  }
  return thrown;
}

/** What a tenant's outcome makes the host throw, unless it is `Outcome.returned`. */
export function failureOf([outcome, thrown, fields]: unknown[]): unknown {
  switch (outcome) {
    case Outcome.threw:
      return withFields(thrown, fields);
    case Outcome.pending:
      return new DonkyError(
        'ERR_DONKY_UNSUPPORTED',
        'The result is a promise that is still pending, and a synchronous call cannot wait for it',
      );
    case Outcome.tooLarge:
      return tooLarge();
    case Outcome.uncopyable:
      return cloneError('What the tenant threw could not be cloned.');
    default:
      throw new MalformedMessage();
  }
}

/** Runs `action`, and encodes what it returns or throws for the tenant. */
export function outcomeOf(action: () => unknown): Buffer {
  try {
    return encode([Outcome.returned, action()]);
  } catch (thrown) {
    try {
      return encode([Outcome.threw, thrown, fieldsOf(thrown)], { plainCauses: true });
    } catch {
      const summary = new Error(
        thrown instanceof Error ? thrown.message : 'The host function failed.',
      );
      return encode([Outcome.threw, summary, fieldsOf(thrown) ?? {}]);
    }
  }
}
