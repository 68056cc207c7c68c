// The commands that an engine has yet to take, and the calls and signals that make it ask for them.
import { type Account, RECORD_BYTES } from '../channel/account';
import type { CallConfig } from '../channel/call';
import { type Channel, UNTIMED } from '../channel/channel';
import type { Command } from '../protocol/inspector';
import { RequestKind } from '../protocol/schema';
import { interrupt } from './signals';

/**
 * When a command is carried out if a script is running. V8's optimised code assumes that no other script
 * runs in an interrupt, so what runs one waits until the `turn` ends or pauses. Others `interrupt`
 * it when they are next in line, or `overtake` what waits. One is `urgent` enough to interrupt a
 * client's own evaluation.
 */
export type Priority = 'turn' | 'interrupt' | 'overtake' | 'urgent';

export interface Letter {
  command: Command;
  priority: Priority;
  /** Less than the usual limit for an evaluation. */
  timeoutMs?: number | undefined;
  /** It was not carried out, or it was stopped. */
  onFailure?: (reason: string) => void;
}

const LEAST_LIMIT_MS = 1000;

const costOf = ({ command }: Letter): number => RECORD_BYTES + 2 * command[2].length;

export class Mailbox {
  /** By number, in order. */
  readonly #letters = new Map<number, Letter>();
  #last = 0;
  /** The letters up to this one have a call. */
  #posted = 0;

  constructor(
    private readonly channel: () => Channel,
    private readonly account: Account,
    private readonly defaults: CallConfig,
    /** The call of a letter that waits for a `turn` is over. */
    private readonly onSettled: () => void,
  ) {}

  /** Returns false if the account has no room. What ends a session always fits. */
  add(letter: Letter): boolean {
    if (letter.onFailure && !this.account.fits(costOf(letter))) return false;
    this.account.charge(costOf(letter));
    this.#letters.set(++this.#last, letter);
    return true;
  }

  /** For an engine that is not paused. */
  post(): void {
    const channel = this.channel();
    if (this.#letters.size === 0 || !channel.engine.alive) return;
    while (this.#posted < this.#last) {
      const letter = this.#letters.get(++this.#posted);
      if (letter) this.#call(channel, this.#posted, letter);
    }
    interrupt(channel.engine.id);
  }

  /** `number` is hostile. */
  take(number: unknown): Letter | undefined {
    const letter = this.#letters.get(number as number);
    if (!letter) return undefined;
    this.#letters.delete(number as number);
    this.account.release(costOf(letter));
    return letter;
  }

  takeFirst(): Letter | undefined {
    return this.take(this.#letters.keys().next().value);
  }

  /** For an interrupt. With `evaluating`, the script is a client's own. */
  takeFor(evaluating: boolean): Letter | undefined {
    let first = true;
    for (const [number, { priority }] of this.#letters) {
      const may = priority === 'overtake' || (first && priority === 'interrupt');
      if (priority === 'urgent' ? first || !evaluating : may && !evaluating) {
        return this.take(number);
      }
      first = false;
    }
    return undefined;
  }

  clear(): void {
    while (this.takeFirst());
  }

  /** How long the engine may work on `letter` without waiting for anything. */
  limitOf({ command: [kind], timeoutMs = Infinity }: Letter): number {
    if (kind !== 'evaluate') return UNTIMED.timeoutMs;
    const usual = Math.min(this.defaults.timeoutMs, this.defaults.turnLimitMs ?? Infinity);
    return Math.min(Math.max(usual, LEAST_LIMIT_MS), UNTIMED.timeoutMs, timeoutMs);
  }

  #call(channel: Channel, number: number, letter: Letter): void {
    const request = { kind: RequestKind.inspect, argument: number, message: 0 };
    const fail = (error: unknown): void => {
      this.onSettled();
      this.take(number);
      letter.onFailure?.((error as Error).message);
    };
    const timeoutMs = letter.timeoutMs ?? Math.max(this.defaults.timeoutMs, LEAST_LIMIT_MS);
    const evaluation = { ...this.defaults, timeoutMs, turnLimitMs: this.limitOf(letter) };
    try {
      // A call that nobody waits for is no obstacle to a checkpoint, but nobody hears of its failure.
      if (letter.priority !== 'turn' && !channel.engine.overBudget) {
        channel.notify(request, UNTIMED);
      } else {
        const config = letter.command[0] === 'evaluate' ? evaluation : UNTIMED;
        channel.call(request, config).then(this.onSettled, fail);
      }
    } catch (error) {
      fail(error);
    }
  }
}
