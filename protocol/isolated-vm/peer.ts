// The other side, as one side sees it: transferables as plain data, and the tables behind their numbers.
// A number means something only in the table of the side that it was sent to, so a guest can name
// nothing that it was not given. In the host, every wire that arrives is hostile.
import {
  type Handle,
  type Serialized,
  type Mode,
  type Completion,
  type Transferable,
  type Target,
  isPrimitive,
} from './transferable';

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
  completion: Promise<Completion>;
  settle(completion: Completion): void;
  arrived: boolean;
  settled: boolean;
}

export abstract class Peer {
  /** The other side's promises. One may settle before it has arrived. */
  protected readonly awaited = new Map<number, Awaited>();
  #lastPromise = 0;
  /** Each array is read once, or a few bytes could stand for a tree of any size. */
  #read = new WeakSet<object>();

  /** Puts one of this side's values in its table. Returns the number, which is above 0. */
  protected abstract addTarget(target: Target): number;
  /** Throws unless the table has the number. */
  abstract targetAt(id: unknown): Target;
  /** For a value of the other side's. */
  protected abstract newTarget(id: number, type: string): Target;
  /** Undefined unless the value is the other side's. */
  protected abstract idOf(target: Target): number | undefined;
  protected abstract sendSettlement(id: number, completion: Promise<Completion>): void;
  protected abstract bytesFor(serialized: Serialized): Serialized;

  toWire(transferable: Transferable): Wire {
    if (isPrimitive(transferable)) return transferable;
    switch (transferable.kind) {
      case 'copy':
      case 'external': {
        const { bytes, nested } = this.bytesFor(transferable.serialized);
        return [transferable.kind, bytes, ...nested.map((handle) => this.toWire(handle))];
      }
      case 'reference':
      case 'dereference':
        return [transferable.kind, ...this.#give(transferable.target)];
      case 'callback':
        return [
          transferable.kind,
          ...this.#give(transferable.target),
          transferable.mode,
          transferable.name,
          transferable.length,
        ];
      case 'promise':
        this.sendSettlement(++this.#lastPromise, transferable.completion);
        return [transferable.kind, this.#lastPromise];
      case 'library':
        return [transferable.kind];
      case 'code':
        return [transferable.kind, transferable.code];
    }
  }

  fromWire(wire: Wire): Transferable {
    return isPrimitive(wire) ? wire : this.#handleOf(wire, 0);
  }

  completionToWire(completion: Completion): Wire[] {
    if ('value' in completion) return [true, this.toWire(completion.value)];
    const { thrown } = completion;
    return [false, isPrimitive(thrown) ? thrown : [thrown.name, thrown.message, thrown.stack]];
  }

  completionFromWire(wire: Wire): Completion {
    const [returned, content] = listOf(wire);
    if (returned === true) return { value: this.fromWire(content) };
    if (isPrimitive(content)) return { thrown: content };
    const [name, message, stack = ''] = listOf(content);
    expect(typeof name === 'string' && typeof message === 'string' && typeof stack === 'string');
    return { thrown: { name, message, stack } };
  }

  /** Returns whether the promise had arrived. */
  settle(id: unknown, completion: Completion): boolean {
    const promise = this.#promiseAt(id, 'settled');
    promise.settle(completion);
    return promise.arrived;
  }

  /** A number, which is negative for the receiver's own value, and a type. */
  #give(target: Target): [number, string] {
    const id = this.idOf(target);
    if (id !== undefined) return [-id, target.type];
    target.retain();
    return [this.addTarget(target), target.type];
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
      const completion = new Promise<Completion>((resolve) => (settle = resolve));
      this.awaited.set(id, (promise = { completion, settle, arrived: false, settled: false }));
    }
    promise[event] = true;
    if (promise.arrived && promise.settled) this.awaited.delete(id);
    return promise;
  }

  #handleOf(wire: Wire, depth: number): Handle {
    const list = listOf(wire);
    const [kind, first, second, mode, name, length] = list;
    expect(depth < MAX_DEPTH && !this.#read.has(list));
    this.#read.add(list);
    switch (kind) {
      case 'copy':
      case 'external': {
        expect(first instanceof Uint8Array && !this.#read.has(first.buffer));
        this.#read.add(first.buffer);
        const nested = Array.from(list.slice(2), (each) => this.#handleOf(each, depth + 1));
        for (const handle of nested) if ('target' in handle) handle.target.retain();
        return { kind, serialized: { bytes: first, nested, author: this } };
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
        return { kind, completion: this.#promiseAt(first, 'arrived').completion };
      default:
        expect(kind === 'library');
        return { kind };
    }
  }
}
