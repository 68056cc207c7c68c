// The other side, as one side sees it: parcels as plain data, and the tables behind their numbers.
// A number means something only in the table of the side that it was sent to, so a guest can name
// nothing that it was not given. In the host, every wire that arrives is hostile.
import {
  type Box,
  type Copied,
  type Mode,
  type Outcome,
  type Parcel,
  type Target,
  isPrimitive,
} from './parcel';

/** A primitive, or an array that starts with a kind. */
export type Wire = unknown;

const TYPES = ['undefined', 'null', 'boolean', 'number', 'string', 'object', 'function'];
const MODES = ['sync', 'async', 'ignored'];
const MAX_DEPTH = 32;

export function expect(condition: unknown): asserts condition {
  if (!condition) throw new TypeError('The isolate sent a handle or a value that is not valid');
}

export function listOf(wire: Wire): unknown[] {
  expect(Array.isArray(wire) && wire.length <= 2 ** 20);
  return wire;
}

interface Awaited {
  outcome: Promise<Outcome>;
  settle(outcome: Outcome): void;
  arrived: boolean;
  settled: boolean;
}

export abstract class Peer {
  /** What the other side has been given. */
  protected readonly given = new Map<number, Target>();
  /** The other side's promises. One may settle before it has arrived. */
  protected readonly awaited = new Map<number, Awaited>();
  #lastId = 0;
  /** Each array is read once, or a few bytes could stand for a tree of any size. */
  #read = new WeakSet<object>();

  /** For a value of the other side's. */
  protected abstract newTarget(id: number, type: string): Target;
  /** Undefined unless the value is the other side's. */
  protected abstract idOf(target: Target): number | undefined;
  protected abstract sendSettlement(id: number, outcome: Outcome): void;
  protected abstract bytesFor(copied: Copied): Copied;

  toWire(parcel: Parcel): Wire {
    if (isPrimitive(parcel)) return parcel;
    switch (parcel.kind) {
      case 'copy':
      case 'external': {
        const { bytes, nested } = this.bytesFor(parcel.copied);
        return [parcel.kind, bytes, ...nested.map((box) => this.toWire(box))];
      }
      case 'reference':
      case 'dereference':
        return [parcel.kind, ...this.#give(parcel.target)];
      case 'callback':
        return [parcel.kind, ...this.#give(parcel.target), parcel.mode, parcel.name, parcel.length];
      case 'promise': {
        const id = ++this.#lastId;
        void parcel.outcome.then((outcome) => {
          this.sendSettlement(id, outcome);
        });
        return [parcel.kind, id];
      }
      case 'library':
        return [parcel.kind];
      case 'code':
        return [parcel.kind, parcel.code];
    }
  }

  fromWire(wire: Wire): Parcel {
    return isPrimitive(wire) ? wire : this.#boxOf(wire, 0);
  }

  outcomeToWire(outcome: Outcome): Wire[] {
    if ('value' in outcome) return [true, this.toWire(outcome.value)];
    const { thrown } = outcome;
    return [false, isPrimitive(thrown) ? thrown : [thrown.name, thrown.message, thrown.stack]];
  }

  outcomeFromWire(wire: Wire): Outcome {
    const [returned, content] = listOf(wire);
    if (returned === true) return { value: this.fromWire(content) };
    if (isPrimitive(content)) return { thrown: content };
    const [name, message, stack = ''] = listOf(content);
    expect(typeof name === 'string' && typeof message === 'string' && typeof stack === 'string');
    return { thrown: { name, message, stack } };
  }

  targetAt(id: unknown): Target {
    const target = this.given.get(id as number);
    expect(target);
    return target;
  }

  forget(ids: Wire): void {
    for (const id of listOf(ids)) this.given.delete(id as number);
  }

  /** Returns whether the promise had arrived. */
  settle(id: unknown, outcome: Outcome): boolean {
    const promise = this.#promiseAt(id, 'settled');
    promise.settle(outcome);
    return promise.arrived;
  }

  /** A number, which is negative for the receiver's own value, and a type. */
  #give(target: Target): [number, string] {
    const id = this.idOf(target);
    if (id !== undefined) return [-id, target.type];
    target.retain();
    this.given.set(++this.#lastId, target);
    return [this.#lastId, target.type];
  }

  #take(id: unknown, type: unknown): Target {
    expect(typeof id === 'number' && TYPES.includes(type as string));
    return id > 0 ? this.newTarget(id, type as string) : this.targetAt(-id);
  }

  #promiseAt(id: unknown, event: 'arrived' | 'settled'): Awaited {
    expect(typeof id === 'number');
    let promise = this.awaited.get(id);
    if (!promise) {
      let settle!: Awaited['settle'];
      const outcome = new Promise<Outcome>((resolve) => (settle = resolve));
      this.awaited.set(id, (promise = { outcome, settle, arrived: false, settled: false }));
    }
    promise[event] = true;
    if (promise.arrived && promise.settled) this.awaited.delete(id);
    return promise;
  }

  #boxOf(wire: Wire, depth: number): Box {
    const list = listOf(wire);
    const [kind, first, second, mode, name, length] = list;
    expect(depth < MAX_DEPTH && !this.#read.has(list));
    this.#read.add(list);
    switch (kind) {
      case 'copy':
      case 'external': {
        expect(first instanceof Uint8Array && !this.#read.has(first.buffer));
        this.#read.add(first.buffer);
        const nested = Array.from(list.slice(2), (each) => this.#boxOf(each, depth + 1));
        for (const box of nested) if ('target' in box) box.target.retain();
        return { kind, copied: { bytes: first, nested, author: this } };
      }
      case 'reference':
      case 'dereference':
        return { kind, target: this.#take(first, second) };
      case 'callback':
        expect(MODES.includes(mode as Mode) && typeof name === 'string');
        expect(typeof length === 'number');
        return { kind, target: this.#take(first, second), mode: mode as Mode, name, length };
      case 'promise':
        expect(depth === 0);
        return { kind, outcome: this.#promiseAt(first, 'arrived').outcome };
      default:
        expect(kind === 'library');
        return { kind };
    }
  }
}
