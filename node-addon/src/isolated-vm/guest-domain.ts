// One isolate's domain: its engine and channel, what it uses, and what has been attached to it.
import { resolveIsolation } from '../addon/isolation';
import { Account } from '../channel/account';
import type { SnapshotHandle } from '../channel/binding';
import type { Result } from '../channel/call';
import type { ChannelHost, HostFunction } from '../channel/host';
import { Channel, STOP_WORKERS } from '../channel/channel';
import { Engine } from '../channel/engine';
import { type SharedBuffer, grant } from '../domain/shared-buffer';
import type { Debuggee } from '../inspector/debuggee';
import { ISOLATE_FUNCTION, Service } from '../protocol/schema';
import { ENGINE, defaultIsolation, engineOf } from '../tenant/options';
import { MalformedMessage } from '../values/reader';

/** Few programs need it. */
// eslint-disable-next-line @typescript-eslint/no-require-imports -- it is loaded on first use
export const inspecting = () => require('./inspector') as typeof import('./inspector');

const PAGE_SIZE = 4096;

export abstract class GuestDomain implements ChannelHost {
  readonly account: Account;
  protected readonly channel: Channel;
  /** For every call that the guest's side of the layer makes. */
  protected abstract readonly entry: HostFunction;
  /** Collecting one would take it from the guest. */
  #shared: Set<SharedBuffer> | undefined;
  #debuggee: Debuggee | undefined;

  /** It has the engine and the backend of its `maker`, or else those that `given` asks for. */
  constructor(memoryLimit: number, maker?: GuestDomain, given?: object, snapshot?: SnapshotHandle) {
    const path = maker ? maker.channel.engine.options.path : engineOf(given ?? {})[ENGINE];
    const isolation = maker
      ? maker.channel.engine.options.isolation
      : resolveIsolation(defaultIsolation());
    const engine = new Engine({
      path,
      isolation,
      memoryLimit,
      graceMs: 1000,
      cpuBudgetMs: Infinity,
      snapshot,
    });
    engine.restartCpuCount();
    this.account = new Account(memoryLimit);
    this.channel = new Channel(engine, this);
  }

  abstract get congested(): boolean;
  abstract report(result: Result): void;
  abstract reportFailure(): void;

  get alive(): boolean {
    return this.channel.engine.alive;
  }

  /** Whether the guest is in the middle of a call to the host. */
  get serving(): boolean {
    return this.channel.serving;
  }

  get cpuMs(): number {
    return this.channel.engine.counts().cpuMs;
  }

  get memoryBytes(): number {
    return this.channel.engine.counts().memoryBytes;
  }

  get debuggee(): Debuggee {
    return (this.#debuggee ??= inspecting().newDebuggee(this.channel, this.account));
  }

  /** The guest can then read and write it. Returns its region, that region's size, and its length. */
  share(buffer: SharedBuffer): number[] {
    grant(buffer, this.channel.engine.domain, 'write');
    (this.#shared ??= new Set()).add(buffer);
    const { length } = buffer.bytes;
    return [Number(buffer.id), Math.ceil(length / PAGE_SIZE) * PAGE_SIZE, length];
  }

  /** For an isolate that has had only synchronous operations, and has been given no handle. */
  snapshot(): SnapshotHandle {
    // A collection would empty V8's cache of compiled scripts, which further contexts use.
    return this.channel.snapshot(STOP_WORKERS).handle;
  }

  dispose(): void {
    this.channel.dispose();
    this.onEnd();
  }

  overflow(): void {
    this.channel.overflow('what the host holds for it');
    this.onEnd();
  }

  functionAt(number: number): HostFunction {
    if (number === ISOLATE_FUNCTION) return this.entry;
    const debuggee = this.#debuggee;
    if (number !== Service.inspect || !debuggee) throw new MalformedMessage();
    return { run: (args, call) => debuggee.serve(args, call) };
  }

  onEnd(): void {
    this.#debuggee?.onEnd();
    this.#shared = undefined;
  }
}
