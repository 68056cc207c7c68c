// The memory through which turns reach the addon. binding/desk.h has its layout.
import { binding } from '../addon/binding';

export const Slot = {
  request: 0,
  call: 1,
  argument: 2,
  timeoutNs: 3,
  graceNs: 4,
  cpuLimitNs: 5,
  polled: 6,
  nested: 7,
  size: 8,
  delayUs: 9,
} as const;

const SLOTS = 10;
const SHORT = 32;

class Desk {
  readonly slots = new Float64Array(binding().desk, 0, SLOTS);
  readonly #bytes = Buffer.from(binding().desk, this.slots.byteLength);
  readonly #shortViews = Array.from({ length: SHORT }, (_, size) => this.#bytes.subarray(0, size));

  /** Returns `message`, for the addon to read if it did not fit. */
  put(message: Uint8Array): Uint8Array {
    const { length } = message;
    const bytes = this.#bytes;
    const fits = length <= bytes.length;
    this.slots[Slot.size] = fits ? length : -1;
    if (length < SHORT) for (let i = 0; i < length; i++) bytes[i] = message[i] ?? 0;
    else if (fits) bytes.set(message);
    return message;
  }

  /** A number is the size of a message, which must be read before the next turn or host call. */
  take<T>(message: T | number): T | Buffer {
    if (typeof message !== 'number') return message;
    return this.#shortViews[message] ?? this.#bytes.subarray(0, message);
  }
}

let made: Desk | undefined;

export function desk(): Desk {
  return (made ??= new Desk());
}
