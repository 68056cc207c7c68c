// The other side, as one side sees it: transferables as plain data, and the tables behind their numbers.
// A number means something only in the table of the side that it was sent to, so a guest can name
// nothing that it was not given. In the host, every wire that arrives is hostile.
import { LARGE_BYTES, VIEW_TYPES } from './buffers';
import {
  type Fact,
  type Handle,
  RESOURCE_KINDS,
  type ResourceHandle,
  type Role,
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
const UNSHARED =
  "A SharedArrayBuffer could not be cloned, because its memory cannot leave its isolate. Isolates can share one of Donky's SharedBuffers.";

export function expect(condition: unknown): asserts condition {
  if (!condition) throw new TypeError('The isolate sent a handle or a value that is not valid');
}

export function listOf(wire: Wire): unknown[] {
  expect(Array.isArray(wire) && wire.length <= 2 ** 20);
  return wire;
}

export const isSize = (value: unknown): value is number =>
  Number.isSafeInteger(value) && (value as number) >= 0;

/** A resizable buffer takes address space and mappings, however few bytes it holds. */
const RESIZABLE = { count: 256, length: 2 ** 32 };

interface Awaited {
  completion: Promise<Completion>;
  settle(completion: Completion): void;
  arrived: boolean;
  settled: boolean;
}

export abstract class Peer {
  /** The other side's promises. One may settle before it has arrived. */
  protected readonly awaited = new Map<number, Awaited>();
  /** Whether the other side has the library, or an Isolate, which leads to its class. */
  protected hasLibrary = true;
  #lastPromise = 0;
  /** In the value that is being read. */
  #resizable = 0;
  /** Each array is read once, or a few bytes could stand for a tree of any size. */
  #read = new WeakSet<object>();

  /** Puts one of this side's values in its table. Returns the number, which is above 0. */
  protected abstract addTarget(target: Target, role: Role): number;
  /** Throws unless the table has the number, and in that role. */
  abstract targetAt(id: unknown, role?: Role): Target;
  /** For a value of the other side's. */
  protected abstract newTarget(id: number, type: string, role: Role): Target;
  /** The guest's own isolate, whose number is 0 on both sides. */
  abstract readonly isolate: Target;
  /** Undefined unless the value is the other side's. */
  protected abstract idOf(target: Target): number | undefined;
  protected abstract sendSettlement(id: number, completion: Promise<Completion>): void;
  protected abstract bytesFor(serialized: Serialized): Serialized;
  /** For a large buffer. What one side's `sendPieces` returns, the other's `takePieces` is given. */
  protected abstract sendPieces(bytes: Uint8Array): Wire;
  protected abstract takePieces(wire: Wire): Uint8Array;
  /** For an error's code, as the other side gave it. */
  protected abstract codeOf(given: unknown): string | undefined;
  /** Undefined if the other side must keep its own account of the copy's buffers. */
  protected abstract ownerToWire(owner: Target | undefined): Wire;
  protected abstract ownerFromWire(owner: Target): Target | undefined;

  toWire(transferable: Transferable): Wire {
    if (isPrimitive(transferable)) return transferable;
    switch (transferable.kind) {
      case 'copy':
      case 'external': {
        const { kind, serialized } = transferable;
        const { bytes, nested } = this.bytesFor(serialized);
        const wire = [kind, bytes, ...nested.map((handle) => this.toWire(handle))];
        if (kind === 'copy' || !serialized.movable) return wire;
        return ['movable', wire, this.ownerToWire(serialized.owner)];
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
      case 'lib':
        return [transferable.kind];
      case 'buffer': {
        const { kind, bytes, maxLength } = transferable;
        return [
          kind,
          bytes.length < LARGE_BYTES ? bytes.slice() : this.sendPieces(bytes),
          maxLength,
        ];
      }
      case 'view': {
        const { kind, buffer, type, offset, length } = transferable;
        return [kind, buffer, type, offset, length];
      }
      case 'code':
        return [transferable.kind, transferable.code];
      default:
        return this.#resourceToWire(transferable);
    }
  }

  fromWire(wire: Wire): Transferable {
    if (isPrimitive(wire)) return wire;
    this.#resizable = 0;
    return this.#handleOf(wire, 0);
  }

  completionToWire(completion: Completion): Wire[] {
    if ('thrown' in completion) {
      const { thrown } = completion;
      if (isPrimitive(thrown)) return [false, thrown];
      // The host's stack stays the host's.
      const stack = thrown.fromGuest ? thrown.stack : undefined;
      return [false, [thrown.name, thrown.message, stack, thrown.code]];
    }
    try {
      return [true, this.toWire(completion.value)];
    } catch (error) {
      const { name, message, code } = error as Error & { code?: string };
      return [false, [name, message, undefined, code]];
    }
  }

  completionFromWire(wire: Wire): Completion {
    const [returned, content] = listOf(wire);
    if (returned === true) return { value: this.fromWire(content) };
    if (isPrimitive(content)) return { thrown: content };
    const [name, message, stack = '', given] = listOf(content);
    expect(typeof name === 'string' && typeof message === 'string' && typeof stack === 'string');
    return { thrown: { name, message, stack, code: this.codeOf(given), fromGuest: true } };
  }

  /** Returns whether the promise had arrived. */
  settle(id: unknown, completion: Completion): boolean {
    const promise = this.#promiseAt(id, 'settled');
    promise.settle(completion);
    return promise.arrived;
  }

  /** A number, which is negative for the receiver's own value, and a type. */
  #give(target: Target, role: Role = 'value'): [number, string] {
    const id = this.idOf(target);
    if (id !== undefined) return [-id, target.type];
    target.retain();
    return [this.addTarget(target, role), target.type];
  }

  #take(id: unknown, type: unknown, role: Role = 'value'): Target {
    expect(typeof id === 'number' && TYPES.includes(type as string));
    return id > 0 ? this.newTarget(id, type as string, role) : this.targetAt(-id, role);
  }

  #resourceToWire({ kind, target, facts }: ResourceHandle): Wire {
    if (target === this.isolate) return [kind, 0];
    if (kind === 'memory' && facts.length === 0) throw new TypeError(UNSHARED);
    return [kind, ...this.#give(target, kind), ...facts];
  }

  #bytesOf(wire: Wire): Uint8Array {
    expect(wire instanceof Uint8Array && !this.#read.has(wire.buffer));
    this.#read.add(wire.buffer);
    return wire;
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
        const bytes = this.#bytesOf(first);
        const nested = Array.from(list.slice(2), (each) => this.#handleOf(each, depth + 1));
        for (const handle of nested) {
          if ('target' in handle) handle.target.retain();
          if (handle.kind !== 'view') continue;
          expect(['buffer', 'memory'].includes(nested[handle.buffer]?.kind ?? ''));
        }
        return {
          kind,
          serialized: { bytes, nested, author: this, once: kind === 'copy' && depth === 0 },
        };
      }
      case 'movable': {
        const handle = this.#handleOf(first, depth + 1);
        expect(handle.kind === 'external');
        handle.serialized.movable = true;
        if (second === undefined) return handle;
        const owner = this.#handleOf(second, depth + 1);
        expect(owner.kind === 'reference');
        handle.serialized.owner = this.ownerFromWire(owner.target);
        return handle;
      }
      case 'buffer': {
        expect(depth > 0);
        const bytes = first instanceof Uint8Array ? this.#bytesOf(first) : this.takePieces(first);
        if (second === undefined) return { kind, bytes, maxLength: undefined };
        expect(isSize(second) && second >= bytes.length);
        if (second > RESIZABLE.length || ++this.#resizable > RESIZABLE.count) {
          throw new TypeError(
            'A copy can hold 256 resizable buffers, which can each grow to 4 GiB',
          );
        }
        return { kind, bytes, maxLength: second };
      }
      case 'view':
        expect(depth > 0 && isSize(first) && VIEW_TYPES.includes(second as string));
        expect(isSize(mode) && (name === undefined || isSize(name)));
        return { kind, buffer: first, type: second as string, offset: mode, length: name };
      case 'library':
      case 'lib':
        expect(kind === 'lib' || this.hasLibrary);
        return { kind };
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
      default: {
        const role = RESOURCE_KINDS.find((each) => each === kind);
        expect(role && (role !== 'isolate' || this.hasLibrary));
        if (role === 'isolate' && first === 0)
          return { kind: role, target: this.isolate, facts: [] };
        const facts = Array.from(list.slice(3), (each): Fact =>
          isPrimitive(each) ? each : this.#bytesOf(each),
        );
        return { kind: role, target: this.#take(first, second, role), facts };
      }
    }
  }
}
