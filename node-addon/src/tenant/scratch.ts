// A clone that nobody sees, in which calls are made and undone so that V8 compiles what they need.
// engine/warm-up.h is the other side, and whatever comes from there is hostile.
import { DonkyError } from '../base/errors';
import { Account } from '../channel/account';
import type { Request } from '../channel/call';
import { Channel, UNTIMED } from '../channel/channel';
import { Engine } from '../channel/engine';
import type { ChannelHost, HostFunction } from '../channel/host';
import { RequestKind, Service } from '../protocol/schema';
import type { WarmUpSteps } from '../protocol/warm-up';
import { encode } from '../values/encode';
import { type Origin, publish } from './lifecycle';
import type { Snapshot } from './snapshot';

const SERVICES = Object.keys(Service).length;
const MAX_TEXT = 100;
const MAX_PARTS = 64;

const IGNORED: HostFunction = { run: () => undefined };
/** As a store that is empty would answer. */
const EMPTY: HostFunction = { run: () => Promise.resolve(null), isAsync: true };
const REFUSED: HostFunction = {
  run() {
    throw new TypeError('That cannot be reached during a warm-up');
  },
};

export const TOO_LATE = Symbol('tooLate');

/** A call has done what cannot be undone. It may be that it has only loaded the runtime's `parts`. */
export class Spoilt extends Error {
  readonly parts: string[];

  constructor(answer: unknown) {
    const texts = (Array.isArray(answer) ? answer.slice(0, MAX_PARTS) : []) as unknown[];
    const [reason, ...parts] = texts.filter((text) => typeof text === 'string');
    super(reason?.slice(0, MAX_TEXT));
    this.parts = parts.filter((part) => part.length < MAX_TEXT);
  }
}

/** It has none of the functions of the snapshot's host, so nothing that it does can get out. */
export class Scratch implements ChannelHost {
  readonly account: Account;
  readonly congested = false;
  /** What stands in for the host's services, by number. */
  readonly services = new Map<number, HostFunction>([[Service.console, IGNORED]]);
  readonly #channel: Channel;

  private constructor(
    readonly engine: Engine,
    private readonly origin: Origin,
  ) {
    this.account = new Account(engine.options.memoryLimit);
    this.#channel = new Channel(engine, this);
    this.#channel.lastCall = origin.lastCall;
  }

  /** `cpuLimitMs` is for all that it does. */
  static async start(origin: Origin, cpuLimitMs: number): Promise<Scratch> {
    const engine = await Engine.start(origin.settings.engine);
    engine.cpuLimitMs = cpuLimitMs;
    return new Scratch(engine, origin);
  }

  get memoryBytes(): number {
    return this.engine.counts().memoryBytes;
  }

  functionAt(number: number): HostFunction {
    return number < SERVICES ? (this.services.get(number) ?? REFUSED) : EMPTY;
  }

  report = (): void => undefined;
  reportFailure = (): void => undefined;

  async step<Name extends keyof WarmUpSteps>(
    name: Name,
    ...args: Parameters<WarmUpSteps[Name]>
  ): Promise<void> {
    const request = { kind: RequestKind.warmUp, argument: 0, message: encode(name, args) };
    const answer = await this.#channel.call(request, UNTIMED);
    if (answer !== undefined) throw new Spoilt(answer);
  }

  /** Gives the result, TOO_LATE, or undefined for another failure. It throws if it cannot undo. */
  async callAndUndo(request: () => Request, timeoutMs: number): Promise<unknown> {
    await this.step('save');
    const result = await this.#channel
      .call(request(), { timeoutMs })
      .catch((error: unknown) =>
        error instanceof DonkyError && error.code === 'ERR_DONKY_TIMEOUT' ? TOO_LATE : undefined,
      );
    await this.#channel.quiesce('checkpointed', true);
    await this.step('undo');
    return result;
  }

  /** The result's clones have the same host as those of the snapshot that this one is from. */
  async save(): Promise<Snapshot> {
    await this.step('finish');
    await this.#channel.quiesce('checkpointed', true);
    const handle = await this.#channel.pause(this.engine.snapshot(true));
    return publish(handle, { ...this.origin, lastCall: this.#channel.lastCall });
  }

  dispose(): void {
    this.engine.disposeLater();
    this.#channel.dispose();
  }
}
