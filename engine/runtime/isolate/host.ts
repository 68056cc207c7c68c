// The host as a guest sees it.
import { ISOLATE_FUNCTION } from '../../../protocol/schema';
import {
  type Role,
  type Serialized,
  type Operation,
  type Completion,
  type Transferable,
  type Target,
} from '../../../protocol/isolated-vm/transferable';
import { PIECE_BYTES } from '../../../protocol/isolated-vm/buffers';
import { Peer, type Wire, expect, listOf } from '../../../protocol/isolated-vm/peer';

/** Handles weigh little here, and the host counts each, so this many more start a collection. The host
 * asks for one sooner if it holds much for them. */
const HANDLES_BETWEEN_COLLECTIONS = 4096;

const callHost = engine.hostFunction(ISOLATE_FUNCTION);

export function failureOf(error: unknown): Completion {
  const { name, message } = error as Error;
  return { thrown: { name, message } };
}

export class HostTarget implements Target {
  #holders = 0;

  /** One that is `prompt` is given up at its last release, and any other when it is collected. */
  constructor(
    readonly id: number,
    readonly type: string,
    readonly prompt = false,
  ) {}

  sync(operation: Operation): Completion {
    return host.completionFromWire(host.operate('sync', this.id, operation));
  }

  async(operation: Operation): Promise<Completion> {
    return host.promised(host.operate('async', this.id, operation));
  }

  wait(operation: Operation): Completion {
    return host.completionFromWire(host.operate('wait', this.id, operation));
  }

  deref(): never {
    throw new TypeError('Cannot dereference this from current isolate');
  }

  retain(): void {
    this.#holders++;
  }

  release(): void {
    if (--this.#holders === 0 && this.prompt) host.released.push(this.id);
  }
}

class Host extends Peer {
  /** This side's values that the host has. */
  readonly #targets = new Map<unknown, Target>();
  readonly isolate = new HostTarget(0, 'object');
  /** The host's numbers that this side has given up. */
  readonly released: number[] = [];
  /** By a negative number, what to do when an object has been collected. */
  readonly #watchers = new Map<number, () => void>();
  #lastId = 0;
  #handles = 0;
  #threshold = HANDLES_BETWEEN_COLLECTIONS;

  /** `target` is one of the host's numbers, or a handle to one of this side's values. */
  operate(action: string, target: Wire, { name, timeout, args }: Operation): Wire {
    return this.send(action, target, name, timeout, ...args.map((arg) => this.toWire(arg)));
  }

  promised(wire: Wire): Promise<Completion> {
    return (this.fromWire(wire) as { completion: Promise<Completion> }).completion;
  }

  watch(object: object, callback: () => void): void {
    this.#watchers.set(-++this.#lastId, callback);
    engine.watch(object, -this.#lastId);
  }

  /** The host does long work in steps, and wants a call for each. */
  send(...wires: Wire[]): Wire {
    for (let request = wires; ;) {
      const [done, answer, crowded] = callHost(this.takeReleased(), ...request) as unknown[];
      if (crowded) this.#threshold = 0;
      if (done) return answer;
      request = ['step', answer];
    }
  }

  takeReleased(): number[] {
    const crowded = this.#handles > this.#threshold;
    let released = engine.takeCollected(crowded);
    if (this.#watchers.size > 0) {
      for (const id of released) {
        this.#watchers.get(id)?.();
        this.#watchers.delete(id);
      }
      released = released.filter((id) => id > 0);
    }
    this.#handles -= released.length;
    if (crowded) this.#threshold = this.#handles + HANDLES_BETWEEN_COLLECTIONS;
    return this.released.length > 0 ? released.concat(this.released.splice(0)) : released;
  }

  targetAt(id: unknown): Target {
    const target = this.#targets.get(id);
    expect(target);
    return target;
  }

  forget(ids: Wire): void {
    for (const id of listOf(ids)) this.#targets.delete(id);
  }

  /** Only the host sends code. */
  override fromWire(wire: Wire): Transferable {
    if (!Array.isArray(wire) || wire[0] !== 'code') return super.fromWire(wire);
    return { kind: 'code', code: wire[1] as CodeCache };
  }

  /** A buffer that does not fit is what the operation throws. */
  override completionFromWire(wire: Wire): Completion {
    try {
      return super.completionFromWire(wire);
    } catch (error) {
      return failureOf(error);
    }
  }

  protected sendPieces(bytes: Uint8Array): Wire {
    const id = this.send('open', bytes.length);
    const piece = new Uint8Array(PIECE_BYTES);
    for (let offset = 0; offset < bytes.length; offset += PIECE_BYTES) {
      const part = bytes.subarray(offset, offset + PIECE_BYTES);
      piece.set(part);
      this.send('write', id, offset, piece.subarray(0, part.length));
    }
    return id;
  }

  protected takePieces(wire: Wire): Uint8Array {
    const [id, length] = wire as [number, number];
    const bytes = new Uint8Array(length);
    for (let offset = 0; offset < length; offset += PIECE_BYTES) {
      const piece = this.send('read', id, offset) as Uint8Array<ArrayBuffer>;
      bytes.set(piece, offset);
      // It is freed now, and not at the next collection.
      piece.buffer.transfer(0);
    }
    return bytes;
  }

  protected codeOf(given: unknown): string | undefined {
    return given as string | undefined;
  }

  /** The host never calls a guest to ask. */
  protected ownerToWire(owner: Target | undefined): Wire {
    return owner instanceof HostTarget
      ? this.toWire({ kind: 'reference', target: owner })
      : undefined;
  }

  protected ownerFromWire(owner: Target): Target {
    return owner;
  }

  protected addTarget(target: Target): number {
    this.#targets.set(++this.#lastId, target);
    return this.#lastId;
  }

  protected newTarget(id: number, type: string, role: Role): Target {
    const target = new HostTarget(id, type, role !== 'value');
    engine.watch(target, id);
    this.#handles++;
    return target;
  }

  protected idOf(target: Target): number | undefined {
    return target instanceof HostTarget ? target.id : undefined;
  }

  protected sendSettlement(id: number, completion: Promise<Completion>): void {
    void completion.then((settled) => this.send('settle', id, this.completionToWire(settled)));
  }

  /** The host reads a buffer once, and a message holds each buffer once. */
  protected bytesFor({ bytes, nested }: Serialized): Serialized {
    return { bytes: bytes.slice(), nested };
  }
}

export const host = new Host();
