// Decodes the message of one reply, at once or in slices of the event loop's time.
import { now } from '../base/clock';
import { Outcome } from '../protocol/schema';
import { Decoder } from '../values/decode';
import { failureOf } from '../values/outcome';
import { MalformedMessage } from '../values/reader';
import { callBuffer } from './binding';
import type { Result } from './call';
import { slowCopy } from './failures';
import type { Reply } from './wire';

/** A value gets this long, however little time its call has left. */
const LEAST_MS = 50;

export class Reading {
  #decoder: Decoder;
  #failure: { error: unknown } | undefined;
  #limit: number | undefined;

  constructor(
    readonly reply: Reply,
    private readonly deadline: number,
  ) {
    this.#decoder = new Decoder(reply.bytes, 0, reply.size);
  }

  get cost(): number {
    return this.#decoder.cost;
  }

  /** The arguments of a host function, or why they could not be read. */
  get arguments(): unknown[] | { error: unknown } {
    const args = this.#decoder.values[1];
    if (this.#failure) return this.#failure;
    if (!Array.isArray(args)) throw new MalformedMessage();
    return args as unknown[];
  }

  get outcome(): Result {
    const { values } = this.#decoder;
    if (this.#failure) return this.#failure;
    return values[0] === Outcome.returned ? { value: values[1] } : { error: failureOf(values) };
  }

  /** Returns whether it has finished. Throws only MalformedMessage. */
  step(until: number): boolean {
    try {
      if (this.#decoder.step(until)) return true;
      const first = this.#limit === undefined;
      this.#limit ??= Math.max(this.deadline, now() + LEAST_MS);
      if (now() >= this.#limit) throw slowCopy();
      const { bytes, size } = this.reply;
      // The call buffer will be used for something else before the next step.
      if (first && bytes === callBuffer().piece) {
        this.#decoder = new Decoder(Buffer.from(bytes.subarray(0, size)));
      }
      return false;
    } catch (error) {
      if (error instanceof MalformedMessage) throw error;
      this.#failure = { error };
      return true;
    }
  }

  finish(): this {
    while (!this.step(this.#limit ?? this.deadline));
    return this;
  }
}
