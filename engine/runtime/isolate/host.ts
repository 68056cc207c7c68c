// The host as a guest sees it.
import { ISOLATE_FUNCTION } from '../../../protocol/schema';
import {
  type Copied,
  type Operation,
  type Outcome,
  type Parcel,
  type Target,
  isPrimitive,
} from '../../../protocol/isolated-vm/parcel';
import { Peer, type Wire } from '../../../protocol/isolated-vm/peer';

/** Handles weigh little here, and the host counts each, so this many more start a collection. */
const HANDLES_BETWEEN_COLLECTIONS = 4096;

const callHost = engine.hostFunction(ISOLATE_FUNCTION);

class HostTarget implements Target {
  constructor(
    readonly id: number,
    readonly type: string,
  ) {}

  sync(operation: Operation): Outcome {
    return host.outcomeFromWire(this.#send('sync', operation));
  }

  async(operation: Operation): Promise<Outcome> {
    const promised = host.fromWire(this.#send('async', operation));
    return (promised as { outcome: Promise<Outcome> }).outcome;
  }

  wait(operation: Operation): Outcome {
    // The host answers a poll late, and with nothing if it needed the isolate meanwhile.
    let answer = this.#send('wait', operation);
    while (answer === undefined) answer = host.send('poll');
    return host.outcomeFromWire(answer);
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
  #handles = 0;
  #threshold = HANDLES_BETWEEN_COLLECTIONS;

  send(...wires: Wire[]): Wire {
    return callHost(this.takeReleased(), ...wires);
  }

  takeReleased(): number[] {
    const crowded = this.#handles > this.#threshold;
    const released = engine.takeCollected(crowded);
    this.#handles -= released.length;
    if (crowded) this.#threshold = this.#handles + HANDLES_BETWEEN_COLLECTIONS;
    return released;
  }

  /** Only the host sends code. */
  override fromWire(wire: Wire): Parcel {
    if (!Array.isArray(wire) || wire[0] !== 'code') return super.fromWire(wire);
    return { kind: 'code', code: wire[1] as CodeCache };
  }

  override outcomeToWire(outcome: Outcome): Wire[] {
    if ('value' in outcome || isPrimitive(outcome.thrown)) return super.outcomeToWire(outcome);
    const stack = outcome.thrown.stack?.replace(
      /\n {4}at (?:.*\()?donky:(?:isolate|operations):.*/g,
      '',
    );
    return super.outcomeToWire({ thrown: { ...outcome.thrown, stack } });
  }

  /** The host sends an error's code in place of its stack. */
  override outcomeFromWire(wire: Wire): Outcome {
    const outcome = super.outcomeFromWire(wire);
    if ('value' in outcome || isPrimitive(outcome.thrown)) return outcome;
    const { name, message, stack } = outcome.thrown;
    return { thrown: { name, message, code: stack === '' ? undefined : stack } };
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

  protected sendSettlement(id: number, outcome: Outcome): void {
    this.send('settle', id, this.outcomeToWire(outcome));
  }

  /** The host reads a buffer once, and a message holds each buffer once. */
  protected bytesFor({ bytes, nested }: Copied): Copied {
    return { bytes: bytes.slice(), nested };
  }
}

export const host = new Host();
