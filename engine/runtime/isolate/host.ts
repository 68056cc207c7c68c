// The host as a guest sees it.
import { ISOLATE_FUNCTION } from '../../../protocol/schema';
import {
  type Serialized,
  type Operation,
  type Completion,
  type Transferable,
  type Target,
  isPrimitive,
} from '../../../protocol/isolated-vm/transferable';
import { Peer, type Wire, expect, listOf } from '../../../protocol/isolated-vm/peer';

/** Handles weigh little here, and the host counts each, so this many more start a collection. The host
 * asks for one sooner if it holds much for them. */
const HANDLES_BETWEEN_COLLECTIONS = 4096;

const callHost = engine.hostFunction(ISOLATE_FUNCTION);

class HostTarget implements Target {
  constructor(
    readonly id: number,
    readonly type: string,
  ) {}

  sync(operation: Operation): Completion {
    return host.completionFromWire(this.#send('sync', operation));
  }

  async(operation: Operation): Promise<Completion> {
    const promised = host.fromWire(this.#send('async', operation));
    return (promised as { completion: Promise<Completion> }).completion;
  }

  wait(operation: Operation): Completion {
    return host.completionFromWire(this.#send('wait', operation));
  }

  deref(): never {
    throw new TypeError('Cannot dereference this from current isolate');
  }

  retain(): void {
    // The host hears when it has been collected.
  }

  release(): void {
    // As above.
  }

  #send(action: string, { name, timeout, args }: Operation): Wire {
    return host.send(action, this.id, name, timeout, ...args.map((arg) => host.toWire(arg)));
  }
}

class Host extends Peer {
  /** This side's values that the host has. */
  readonly #targets = new Map<unknown, Target>();
  #lastId = 0;
  #handles = 0;
  #threshold = HANDLES_BETWEEN_COLLECTIONS;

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
    const released = engine.takeCollected(crowded);
    this.#handles -= released.length;
    if (crowded) this.#threshold = this.#handles + HANDLES_BETWEEN_COLLECTIONS;
    return released;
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

  override completionToWire(completion: Completion): Wire[] {
    if ('value' in completion || isPrimitive(completion.thrown))
      return super.completionToWire(completion);
    const stack = completion.thrown.stack?.replace(
      /\n {4}at (?:.*\()?donky:(?:isolate|operations):.*/g,
      '',
    );
    return super.completionToWire({ thrown: { ...completion.thrown, stack } });
  }

  /** The host sends an error's code in place of its stack. */
  override completionFromWire(wire: Wire): Completion {
    const completion = super.completionFromWire(wire);
    if ('value' in completion || isPrimitive(completion.thrown)) return completion;
    const { name, message, stack } = completion.thrown;
    return { thrown: { name, message, code: stack === '' ? undefined : stack } };
  }

  protected addTarget(target: Target): number {
    this.#targets.set(++this.#lastId, target);
    return this.#lastId;
  }

  protected newTarget(id: number, type: string): Target {
    const target = new HostTarget(id, type);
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
