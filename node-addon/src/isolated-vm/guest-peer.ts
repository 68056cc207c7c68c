// The handles and promises that the host and one guest have of each other, and what they cost the host.
import { HandleTable } from '../base/handle-table';
import { SharedBuffer } from '../domain/shared-buffer';
import { Ownership } from '../protocol/isolated-vm/copies';
import { Peer, type Wire, expect, listOf } from '../protocol/isolated-vm/peer';
import {
  type Completion,
  type Operation,
  type Role,
  type Serialized,
  type Target,
  type Transferable,
  isPrimitive,
} from '../protocol/isolated-vm/transferable';
import { type Executor, sizeOfCompletion } from './executor';
import { GuestTarget, HeldNumbers, type Home } from './guest-target';
import { rewrite } from './host-copies';
import { HOST } from './host-realm';
import { ENTRY_BYTES, Lease } from './lease';
import type { Link } from './link';
import type { Pieces } from './pieces';
import { chargeUnread } from './unread';

/** For one of the guest's own values, of which the host has only a number. */
const NUMBER_BYTES = 64;
const ABANDONED: Completion = { thrown: { name: 'Error', message: 'Promise was abandoned' } };

interface Entry {
  target: Target;
  role: Role;
  release(): void;
}

export abstract class GuestPeer extends Peer implements Home {
  abstract readonly link: Link;
  protected abstract readonly executor: Executor;
  protected abstract readonly pieces: Pieces;
  readonly held = new HeldNumbers();
  protected override hasLibrary = false;
  /** The host's values that the guest has. */
  #targets = new HandleTable<Entry>();
  /** In promises that settled before they arrived. */
  #earlyBytes = 0;
  /** What `check` last charged. */
  #recordBytes = 0;

  abstract sync(operation: Operation, id: number): Completion;
  abstract async(operation: Operation, id: number): Promise<Completion>;

  override toWire(transferable: Transferable): Wire {
    if (isPrimitive(transferable)) return transferable;
    const { kind } = transferable;
    if (kind === 'library' || kind === 'isolate') this.hasLibrary = true;
    if (kind !== 'memory') return super.toWire(transferable);
    // It may have come from a guest, with any facts.
    const memory = transferable.target.deref();
    const facts = memory instanceof SharedBuffer ? this.link.share(memory) : [];
    return super.toWire({ ...transferable, facts });
  }

  completionOf(reply: Wire): Completion {
    const [released, wire] = listOf(reply);
    const completion = this.completionFromWire(wire);
    if (this.#earlyBytes > 0 && !this.link.serving) {
      // They would have arrived by the end of the turn.
      for (const [id, promise] of this.awaited) if (!promise.arrived) this.awaited.delete(id);
      chargeUnread(this.link.account, this.#earlyBytes);
      this.#earlyBytes = 0;
    }
    this.forget(released);
    return completion;
  }

  onIdle(): void {
    this.pieces.clear();
  }

  onEnd(): void {
    for (const promise of this.awaited.values()) promise.settle(ABANDONED);
    this.awaited.clear();
    const entries = this.#targets.values();
    this.#targets = new HandleTable();
    for (const { target, role } of entries) if (role !== 'value') target.release();
  }

  /** A context is also a reference to its global object. */
  targetAt(id: unknown, role: Role = 'value'): Target {
    const entry = this.entryAt(id);
    expect(entry.role === role || (entry.role === 'context' && role === 'value'));
    return entry.target;
  }

  protected entryAt(id: unknown): Entry {
    const entry = this.#targets.get(id);
    expect(entry);
    return entry;
  }

  protected takeSettlement(id: unknown, wire: Wire): void {
    let completion: Completion;
    try {
      completion = this.completionFromWire(wire);
      const value = 'value' in completion ? completion.value : undefined;
      // Nothing would count what that one settles with.
      expect(isPrimitive(value) || value.kind !== 'promise');
    } catch (error) {
      completion = { thrown: HOST.describe(error) };
    }
    const size = sizeOfCompletion(completion);
    if (this.awaited.get(id as number)?.arrived) chargeUnread(this.link.account, size);
    if (!this.settle(id, completion)) this.#earlyBytes += size;
  }

  protected addTarget(target: Target, role: Role): number {
    const lease = new Lease(this.link.account);
    lease.hold(this.executor.leaseOf(target));
    return this.#targets.add({ target, role, release: lease.retain() });
  }

  protected newTarget(id: number, type: string, role: Role): Target {
    // Only the host has these.
    expect(role !== 'isolate' && role !== 'memory');
    return new GuestTarget(this, id, type);
  }

  protected idOf(target: Target): number | undefined {
    return target instanceof GuestTarget && target.home === this ? target.id : undefined;
  }

  protected bytesFor(serialized: Serialized): Serialized {
    return serialized.author && serialized.author !== this ? rewrite(serialized) : serialized;
  }

  protected sendPieces(bytes: Uint8Array): Wire {
    return [this.pieces.offer(bytes), bytes.length];
  }

  protected takePieces(wire: Wire): Uint8Array {
    return this.pieces.take(wire);
  }

  /** A guest cannot pass for one of Donky's own failures. */
  protected codeOf(): undefined {
    return undefined;
  }

  protected ownerToWire(owner: Target | undefined): Wire {
    return owner && this.toWire({ kind: 'reference', target: owner });
  }

  protected ownerFromWire(owner: Target): Target {
    expect(owner instanceof Ownership);
    return owner;
  }

  protected sendSettlement(id: number, completion: Promise<Completion>): void {
    const lease = new Lease(this.link.account);
    const send = (settled: Completion): Promise<unknown> => {
      const size = sizeOfCompletion(settled);
      const toWire = (): Wire[] => {
        // From here the channel counts it, or `pieces` does.
        lease.add(-size);
        return [[], 'settle', 0, id, this.completionToWire(settled)];
      };
      lease.add(size);
      this.check();
      return this.link.async({ timeout: undefined, toWire });
    };
    void completion.then(send).then(lease.retain());
  }

  protected forget(ids: Wire): void {
    for (const id of listOf(ids)) {
      const entry = this.#targets.get(id);
      entry?.release();
      // The host's collector frees the others, which copies and promises may hold uncounted.
      if (entry && entry.role !== 'value') entry.target.release();
      this.#targets.delete(id as number);
    }
    this.check();
  }

  protected readonly check = (): void => {
    const { account } = this.link;
    const numbers = this.held.count + this.held.released.size;
    const bytes = this.awaited.size * ENTRY_BYTES + numbers * NUMBER_BYTES + this.#earlyBytes;
    account.charge(bytes);
    account.release(this.#recordBytes);
    this.#recordBytes = bytes;
    if (!account.fits(0)) this.link.overflow();
  };
}
