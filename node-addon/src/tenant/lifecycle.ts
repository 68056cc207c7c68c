// A tenant's engine from start to reset. Each operation is written once, as steps, which either block
// this thread or let the event loop go on.
import { canClone } from '../addon/isolation';
import { DonkyError } from '../base/errors';
import type { SnapshotHandle } from '../channel/binding';
import type { CallConfig, Request } from '../channel/call';
import { COLLECT_AND_STOP_WORKERS, Channel, STOP_WORKERS, UNTIMED } from '../channel/channel';
import { Engine, freeSnapshot } from '../channel/engine';
import { grant } from '../domain/shared-buffer';
import type { Owner } from '../handles/handles';
import { runSync } from '../handles/requests';
import { type Definition, checkAnswer, definitionOf, laterDefinitionOf } from './definition';
import { Host, type SavedHost, type Shares } from './host';
import type { CallOptions } from './options';
import { type Settings, callConfigOf } from './settings';
import { type Snapshot, handleOf, newSnapshot } from './snapshot';
import type { Steps } from './steps';

/** The host's half of a snapshot. Nothing in it leads to the tenant that was saved. */
export interface Origin {
  /** Their engine names the snapshot. */
  readonly settings: Settings;
  readonly host: SavedHost;
  /** The engine remembers calls by number, so a clone's come after this one. */
  readonly lastCall: number;
  readonly unhidden: Set<string>;
}

const origins = new WeakMap<SnapshotHandle, Origin>();

export const originOf = (snapshot: Snapshot): Origin | undefined => origins.get(handleOf(snapshot));

/** `origin`'s settings need not name the snapshot yet. */
export function publish(handle: SnapshotHandle, origin: Origin): Snapshot {
  origins.set(handle, { ...origin, settings: naming(handle, origin.settings) });
  return newSnapshot(handle);
}

const naming = (snapshot: SnapshotHandle, settings: Settings): Settings => ({
  ...settings,
  engine: { ...settings.engine, snapshot },
});

function send(channel: Channel, request: Request, later: boolean): unknown {
  return later ? channel.call(request, UNTIMED) : channel.callSync(request, UNTIMED);
}

/** Drops the work that calls have left, and gives the result of `save` with the engine at rest. */
function* saving<T>(
  channel: Channel,
  prepare: Request,
  later: boolean,
  save: () => T | Promise<T>,
): Steps<T> {
  const { engine } = channel;
  const { cpuLimitMs } = engine;
  // A tenant that has spent its CPU budget can be saved too.
  engine.cpuLimitMs = Infinity;
  try {
    yield channel.quiesce('checkpointed', later);
    yield send(channel, prepare, later);
    yield channel.quiesce('checkpointed', later);
    return (yield channel.pause(save())) as T;
  } finally {
    engine.cpuLimitMs = cpuLimitMs;
  }
}

export class Lifecycle implements Owner {
  channel!: Channel;
  calls = 0;
  readonly host: Host;
  #definition: Definition | undefined;
  /** The buffers that it had at its own checkpoint, if it has taken one. */
  #checkpoint: Shares | undefined;

  /** A clone has an `origin`. */
  constructor(
    public settings: Settings,
    globals: object | undefined,
    private origin: Origin | undefined,
  ) {
    this.host = new Host(settings, settings.engine.memoryLimit, origin?.host, this);
    this.#definition = definitionOf(settings, globals, origin, this.host);
  }

  configOf(options?: CallOptions): CallConfig {
    const { defaults } = this.settings;
    return options ? callConfigOf(options, defaults) : defaults;
  }

  /** Adds globals, as a script would. */
  define(globals: object): void {
    this.channel.throwIfEnded();
    const definition = laterDefinitionOf(globals, this.host);
    checkAnswer(runSync(this.channel, definition, this.configOf()), definition);
  }

  /** Whether `snapshot()` and `rebase()` can work. A snapshot holds no shared buffer. */
  get clonable(): boolean {
    const shared = [...this.host.shares.keys()].some(({ disposed }) => !disposed);
    return !shared && canClone(this.settings.engine.isolation);
  }

  isCloneOf(snapshot: Snapshot): boolean {
    return this.origin === originOf(snapshot);
  }

  /** It takes over the engine of `spare`, which is of the same kind, at rest, and not used again. */
  *start(later: boolean, old?: Channel, spare?: Channel): Steps {
    const options = this.settings.engine;
    const starting = spare?.engine ?? (later ? Engine.start(options) : new Engine(options));
    const engine = (yield old ? old.pause(starting) : starting) as Engine;
    const channel = new Channel(engine, this.host);
    channel.lastCall = (spare ?? this.origin)?.lastCall ?? 0;
    try {
      if (this.#definition) yield* this.#define(channel, this.#definition, later);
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
    this.#throwIfBusy('checkpoint');
    yield* this.#undebugged(
      saving(channel, STOP_WORKERS, later, () => channel.engine.change('checkpoint', later)),
    );
    this.#checkpoint = this.host.shares;
    this.host.keepHandles();
  }

  /** A clone may move `to` a snapshot that was made from its own, and has the same state. */
  *reset(later: boolean, to?: Snapshot): Steps {
    // This throws for a host function, which must not cost the debugger its sessions.
    if (this.channel.serving) yield this.channel.quiesce('reset', later);
    yield* this.#undebugged(this.#reset(later, to));
  }

  *#reset(later: boolean, to: Snapshot | undefined): Steps {
    const { channel } = this;
    const { engine } = channel;
    const rest = channel.quiesce('reset', later);
    // At once, so that a pool's last borrower can make no further call.
    this.host.closeHandles('has been reset');
    yield rest;
    this.host.closeHandles('has been reset');
    const shares = this.#checkpoint ?? new Map<never, never>();
    for (const buffer of this.host.shares.keys()) {
      if (!buffer.disposed) grant(buffer, engine.domain, shares.get(buffer) ?? 'none');
    }
    this.host.shares = shares;
    if (to && !to.disposed) {
      this.origin = originOf(to);
      this.settings = naming(handleOf(to), this.settings);
      return yield* this.start(later, channel);
    }
    // A clone's snapshot is its first checkpoint.
    if (!this.#checkpoint && !this.origin) return yield* this.start(later, channel);
    yield channel.pause(engine.change('reset', later));
    if (!this.#checkpoint && this.#definition) {
      engine.cpuLimitMs = Infinity;
      try {
        yield* this.#define(channel, this.#definition, later);
      } catch (error) {
        // It must not go on with the snapshot's globals in place of its own.
        channel.dispose();
        throw error;
      }
    }
    engine.restartCpuCount();
  }

  /** The work that calls have left goes on in this tenant, and is dropped in the snapshot. */
  snapshot(): Snapshot {
    const { channel } = this;
    const { engine } = channel;
    channel.throwIfEnded();
    if (!this.clonable) throw notClonable(engine);
    this.#throwIfBusy('snapshot');
    const rejoin = this.host.debuggee?.leave();
    try {
      return this.#snapshot();
    } finally {
      rejoin?.();
    }
  }

  #snapshot(): Snapshot {
    const { channel } = this;
    const { engine } = channel;
    const { handle, unfinished } = channel.snapshot(COLLECT_AND_STOP_WORKERS);
    if (unfinished.length === 0) return this.#publish(handle);
    // It is dropped in a clone that nobody sees, which is then saved in its turn.
    const quiet = { ...this.settings, console: false, onUnhandledRejection: () => 0 } as const;
    const host = new Host(quiet, engine.options.memoryLimit, this.host.save());
    let scratch: Channel | undefined;
    try {
      scratch = new Channel(new Engine({ ...engine.options, snapshot: handle }), host);
      scratch.lastCall = channel.lastCall;
      scratch.drop(unfinished);
      return this.#publish(scratch.snapshot(STOP_WORKERS).handle, scratch);
    } finally {
      scratch?.dispose();
      freeSnapshot(handle);
    }
  }

  /**
   * Has the effect of a checkpoint and a reset, but by making the tenant a clone of its own snapshot,
   * whose memory further clones can share. If this fails, the tenant may have ended.
   */
  *rebase(): Steps<Snapshot> {
    this.#throwIfBusy('checkpoint');
    return yield* this.#undebugged(this.#rebase());
  }

  /** No debugger's session outlasts `steps` in the engine, so each begins again after them. */
  *#undebugged<T>(steps: Steps<T>): Steps<T> {
    const rejoin = this.host.debuggee?.leave();
    try {
      return yield* steps;
    } finally {
      rejoin?.();
    }
  }

  *#rebase(): Steps<Snapshot> {
    const { channel } = this;
    const handle = yield* saving(channel, COLLECT_AND_STOP_WORKERS, true, () =>
      channel.engine.snapshot(true),
    );
    const snapshot = this.#publish(handle);
    this.host.keepHandles();
    this.host.closeHandles('has been reset');
    this.origin = origins.get(handle);
    this.settings = this.origin?.settings ?? this.settings;
    this.#definition = this.#checkpoint = undefined;
    try {
      channel.throwIfEnded();
      // The machine may have no room for both.
      channel.dispose();
      yield* this.start(true);
    } catch (error) {
      snapshot.dispose();
      throw error;
    }
    return snapshot;
  }

  *#define(channel: Channel, definition: Definition, later: boolean): Steps {
    checkAnswer(yield send(channel, definition, later), definition, this.origin);
  }

  #publish(handle: SnapshotHandle, { lastCall } = this.channel): Snapshot {
    const { settings, host } = this;
    return publish(handle, { settings, host: host.save(), lastCall, unhidden: new Set() });
  }

  #throwIfBusy(what: 'checkpoint' | 'snapshot'): void {
    if (this.channel.busy) {
      throw new DonkyError('ERR_DONKY_BUSY', `A ${what} cannot be taken during a call`);
    }
  }
}

function notClonable({ options: { isolation } }: Engine): DonkyError {
  return new DonkyError(
    'ERR_DONKY_UNSUPPORTED',
    canClone(isolation)
      ? 'A snapshot cannot hold a shared buffer. Take it first, and share the buffer with each clone.'
      : `A tenant cannot be cloned under '${isolation}'. Use a TenantPool, or 'spaces' on x86-64.`,
  );
}
