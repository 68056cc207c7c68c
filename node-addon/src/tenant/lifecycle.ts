// A tenant's engine from start to reset. Each operation is written once, as steps, which either block
// this thread or let the event loop go on.
import { DonkyError } from '../base/errors';
import type { Request } from '../channel/call';
import { Channel } from '../channel/channel';
import type { EngineOptions } from '../channel/config';
import { Engine } from '../channel/engine';
import { grant } from '../domain/shared-buffer';
import { RequestKind } from '../protocol/schema';
import type { Host } from './host';

/** With `later`, it yields promises. */
type Steps = Generator<unknown, void, unknown>;

/** For the requests that run no script. */
const UNTIMED = { timeoutMs: 60_000 };
const STOP_WORKERS = { kind: RequestKind.stopWorkers, argument: 0, message: 0 };
const RESEED = { kind: RequestKind.reseed, argument: 0, message: 0 };

export function runNow(steps: Steps): void {
  for (let step = steps.next(); !step.done; step = steps.next(step.value));
}

export async function runLater(steps: Steps): Promise<void> {
  for (let step = steps.next(); !step.done;) {
    step = await Promise.resolve(step.value).then(steps.next.bind(steps), steps.throw.bind(steps));
  }
}

function send(channel: Channel, request: Request, later: boolean): unknown {
  return later ? channel.call(request, UNTIMED) : channel.callSync(request, UNTIMED);
}

export class Lifecycle {
  channel!: Channel;
  /** The buffers that it had at the checkpoint. */
  #checkpoint: Host['shares'] | undefined;

  /** `globals` is the message that defines them. */
  constructor(
    private readonly options: EngineOptions,
    private readonly host: Host,
    private readonly globals: Uint8Array | undefined,
  ) {}

  *start(later: boolean, old?: Channel): Steps {
    const starting = later ? Engine.start(this.options) : new Engine(this.options);
    const engine = (yield old ? old.pause(starting) : starting) as Engine;
    const channel = new Channel(engine, this.host);
    const message = this.globals;
    try {
      if (message) yield send(channel, { kind: RequestKind.define, argument: 0, message }, later);
      old?.throwIfEnded();
    } catch (error) {
      channel.dispose();
      throw error;
    }
    engine.restartCpuCount();
    this.channel = channel;
    old?.dispose();
  }

  *checkpoint(later: boolean): Steps {
    const { channel } = this;
    const { engine } = channel;
    const { cpuLimitMs } = engine;
    if (channel.busy) {
      throw new DonkyError('ERR_DONKY_BUSY', 'A checkpoint cannot be taken during a call');
    }
    // A tenant that has spent its CPU budget can be saved too.
    engine.cpuLimitMs = Infinity;
    try {
      yield channel.quiesce('checkpointed', later);
      yield send(channel, STOP_WORKERS, later);
      yield channel.quiesce('checkpointed', later);
      yield channel.pause(engine.change('checkpoint', later));
    } finally {
      engine.cpuLimitMs = cpuLimitMs;
    }
    this.#checkpoint = new Map(this.host.shares);
  }

  *reset(later: boolean): Steps {
    const { channel } = this;
    const { engine } = channel;
    yield channel.quiesce('reset', later);
    const shares = new Map(this.#checkpoint);
    for (const buffer of this.host.shares.keys()) {
      if (!buffer.disposed) grant(buffer, engine.domain, shares.get(buffer) ?? 'none');
    }
    this.host.shares = shares;
    if (!this.#checkpoint) return yield* this.start(later, channel);
    yield channel.pause(engine.change('reset', later));
    engine.cpuLimitMs = Infinity;
    yield send(channel, RESEED, later);
    engine.restartCpuCount();
  }
}
