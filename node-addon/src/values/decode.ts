// Turns a tenant's message into values. Every byte of it is hostile. It yields only data, and
// the stand-ins that its options make.
//
// It recurses. When a step's time is up, #value() returns PAUSED, and each loop on the stack leaves
// a job that carries on from where the loop was. The next step runs the outermost job. When that
// asks for its value again, #value() runs the next job, and so the stack is rebuilt.
import { getHeapStatistics } from 'node:v8';
import { now } from '../base/clock';
import { MAX_SHAPE_KEYS, SHAPE_SLOTS, SHARED_TAG, Service, Tag } from '../protocol/schema';
import * as build from './builders';
import * as format from './format';
import { MB, limitError } from './format';
import { END, HOLE, Reader, malformed } from './reader';

export interface DecodeOptions {
  /** Returns what a handle stands for. Without it, a message has no handles. */
  importObject?: ((handle: number) => unknown) | undefined;
  /** Returns the stand-in for a description. See protocol/handles.ts. */
  receive?: ((description: unknown) => object) | undefined;
  /** The most that `cost` may reach. */
  limit?: number | undefined;
}

/** The most bytes that each takes in the heap of a V8 with 8-byte pointers. */
const Cost = {
  element: 12,
  boxed: 16,
  string: 32,
  /** In a Map or a Set. */
  member: 72,
  field: 72,
  array: 96,
  /** In a table of properties. */
  property: 112,
  /** With a hidden class of its own, as it gets once V8 knows too many. */
  object: 200,
  /** For a key that may make a new hidden class. */
  key: 256,
  builtIn: 512,
} as const;

const MAX_COST = 1024 * MB;
const WORK_BETWEEN_CHECKS = 16 * 1024;
const SLOW_INSERTION_MS = 0.05;
const PIECE = 4 * MB;
const PAUSED = Symbol();
const NO_OPTIONS: DecodeOptions = {};

type Fields = Record<string, unknown>;
/** The offset of an object's tag, if a reference names it. */
type Id = number | undefined;
/** `special` is whether one of the keys is. */
type Shape = Readonly<{ keys: string[]; special: boolean }>;
type Entries = 'properties' | 'map' | 'set' | 'hidden' | 'error';

/** `message` must not change until the last step. The values share no memory with it. */
export class Decoder {
  values: unknown[] = [];
  /** An upper estimate of the host's memory that `values` hold, in bytes. */
  cost = 0;
  hasHandles = false;
  readonly #in: Reader;
  #until = 0;
  /** Work is bytes read and bytes spent. */
  #nextCheck = 0;
  /** The cost up to which there is known to be room. */
  #allowed: number;
  /** What is not held against the free heap: buffers, and the worst case of an object. */
  #excused = 0;
  /** Each element takes a byte, so the arrays cannot have more than the message has. */
  #elementsLeft: number;
  #slowInsertions = 0;
  #jobs: (() => unknown)[] | undefined;
  #shapes: Shape[] | undefined;
  #shared: Map<number, unknown> | undefined;

  constructor(
    message: Buffer,
    private readonly start = 0,
    end = message.length,
    private readonly options = NO_OPTIONS,
  ) {
    this.#in = new Reader(message, start, end);
    this.#allowed = Math.min(MB, options.limit ?? MB);
    this.#elementsLeft = end - start;
  }

  /**
   * Works until now() reaches `until`, and returns whether `values` is complete. Throws
   * MalformedMessage, a DataCloneError, or a DonkyError for a limit.
   */
  step(until: number): boolean {
    const input = this.#in;
    this.#until = until;
    this.#nextCheck = input.offset + this.cost + WORK_BETWEEN_CHECKS;
    while (input.offset < input.end || this.#jobs?.length) {
      const value = this.#value(1);
      if (value === PAUSED) return false;
      if (typeof value === 'symbol' || this.values.push(value) > 2) malformed();
    }
    return true;
  }

  #due(): boolean {
    const work = this.#in.offset + this.cost;
    if (work < this.#nextCheck) return false;
    this.#nextCheck = work + WORK_BETWEEN_CHECKS;
    return now() >= this.#until;
  }

  #pause<Args extends unknown[]>(method: (...args: Args) => unknown, ...args: Args): symbol {
    (this.#jobs ??= []).push(() => method.apply(this, args));
    return PAUSED;
  }

  /** Comes before the allocation. */
  #spend(bytes: number): void {
    if ((this.cost += bytes) > this.#allowed) this.#findRoom();
  }

  /** Reads the free heap afresh each time, so what has really been taken shows, by any decoder. */
  #findRoom(): void {
    const limit = Math.min(MAX_COST, this.options.limit ?? MAX_COST);
    const most = Math.min(limit, this.#excused + getHeapStatistics().total_available_size / 2);
    if (this.cost > most) {
      throw limitError(`needs more than ${(most / MB).toFixed()} MiB of the host's heap`);
    }
    this.#allowed = Math.min(this.cost + MB, limit);
  }

  /** Reads the size of some bytes that follow, and spends it, and `cost`. */
  #size(cost: number = Cost.string, most = Infinity, inHeap = true): number {
    const size = this.#in.varint();
    if (size > most || size > this.#in.end - this.#in.offset) malformed();
    if (!inHeap) this.#excused += size;
    this.#spend(cost + size);
    return size;
  }

  #value(depth: number): unknown {
    const job = this.#jobs?.pop();
    if (job) return job();
    if (this.#due()) return PAUSED;
    const input = this.#in;
    const tag = input.byte();
    if (tag === Tag.double) this.#spend(Cost.boxed);
    if (tag <= Tag.double) return input.simple(tag);
    if (tag <= Tag.utf16)
      return this.#string('', this.#size(), tag === Tag.utf16 ? 'utf16le' : 'latin1');
    if (tag === Tag.bigInt) return build.newBigInt(input.byte() !== 0, input.view(this.#size()));
    if (tag === Tag.reference) return this.#shared?.get(input.varint()) ?? malformed();
    const id = tag & SHARED_TAG ? input.offset - 1 - this.start : undefined;
    return this.#object(tag & ~SHARED_TAG, id, depth + 1);
  }

  #add<T>(id: Id, object: T, cost: number = Cost.builtIn): T {
    this.#spend(id === undefined ? cost : cost + Cost.member);
    if (id !== undefined) (this.#shared ??= new Map()).set(id, object);
    return object;
  }

  /** `depth` is that of the values inside it. */
  #object(tag: number, id: Id, depth: number): unknown {
    const input = this.#in;
    if (depth > format.MAX_DEPTH + 1 && tag !== Tag.buffer) throw format.tooDeep();
    switch (tag) {
      case Tag.shape:
      case Tag.object: {
        const slot = input.byte();
        const shape = (tag === Tag.shape ? this.#shape(slot) : this.#shapes?.[slot]) ?? malformed();
        const cost = Cost.object + Cost.field * shape.keys.length;
        this.#excused += (3 * cost) >> 2;
        return this.#fields(this.#add(id, {}, cost), shape, 0, depth);
      }
      case Tag.array: {
        const length = input.varint();
        if ((this.#elementsLeft -= length) < 0) malformed();
        this.#spend(Cost.element * length);
        return this.#elements(
          this.#add(id, build.newArray(length), Cost.array),
          length,
          0,
          0,
          depth,
        );
      }
      case Tag.sparseArray: {
        const array = this.#add(id, build.sparse<unknown[]>([]));
        array.length = Math.min(input.varint(), format.LAST_INDEX + 1);
        return this.#elements(array, array.length, 0, Cost.property, depth);
      }
      case Tag.dictionary:
        return this.#entries(this.#add(id, build.sparse({})), 'properties', depth);
      case Tag.map:
        return this.#entries(this.#add(id, new Map()), 'map', depth);
      case Tag.set:
        return this.#entries(this.#add(id, new Set()), 'set', depth);
      case Tag.error:
        return this.#entries(this.#add(id, build.newError(input.byte())), 'hidden', depth);
      case Tag.date:
        return this.#add(id, new Date(input.double()), Cost.object);
      case Tag.boxed:
        return this.#wrapper(id, build.newBoxed, depth);
      case Tag.regExp:
        return this.#wrapper(id, build.newRegExp.bind(undefined, input.varint()), depth);
      case Tag.view: {
        const make = build.newView.bind(undefined, input.byte(), input.varint(), input.varint());
        return this.#wrapper(id, make, depth);
      }
      case Tag.buffer: {
        const buffer = new ArrayBuffer(this.#size(0, Infinity, false));
        return this.#buffer(new Uint8Array(this.#add(id, buffer)), 0);
      }
      case Tag.handle: {
        const { importObject = malformed, receive } = this.options;
        const number = input.varint();
        if (!receive || number !== Service.handle) return this.#add(id, importObject(number));
        this.hasHandles = true;
        return this.#wrapper(id, receive, depth);
      }
      default:
        return malformed();
    }
  }

  /** V8 joins the pieces of a long string when something first reads it. */
  #string(text: string, left: number, encoding: 'latin1' | 'utf16le'): unknown {
    for (; left > PIECE; left -= PIECE) {
      if (this.#due()) return this.#pause(this.#string, text, left, encoding);
      text += this.#in.text(PIECE, encoding);
    }
    return text + this.#in.text(left, encoding);
  }

  #buffer(bytes: Uint8Array, from: number): unknown {
    for (; from < bytes.length; from += PIECE) {
      if (this.#due()) return this.#pause(this.#buffer, bytes, from);
      bytes.set(this.#in.view(Math.min(PIECE, bytes.length - from)), from);
    }
    return bytes.buffer;
  }

  #wrapper(id: Id, make: (inside: unknown) => object, depth: number): unknown {
    const inside = this.#value(depth);
    if (inside === PAUSED) return this.#pause(this.#wrapper, id, make, depth);
    // A RegExp can be slow to make.
    this.#nextCheck = 0;
    const object = typeof inside === 'symbol' ? malformed() : make(inside);
    // V8 keeps a second copy of a pattern, with escapes.
    if (object instanceof RegExp) this.#spend(2 * object.source.length);
    return this.#add(id, object);
  }

  #shape(slot: number): Shape {
    const [input, keys] = [this.#in, [] as string[]];
    const count = input.byte();
    if (slot >= SHAPE_SLOTS || count > MAX_SHAPE_KEYS) malformed();
    while (keys.length < count) keys.push(input.key(this.#size(Cost.key, 127)));
    if (keys.some(format.mayBeIndex)) malformed();
    return ((this.#shapes ??= [])[slot] = { keys, special: keys.some(build.isSpecial) });
  }

  #fields(object: Fields, shape: Shape, i: number, depth: number): unknown {
    for (const { keys, special } = shape; i < keys.length; i++) {
      const value = this.#value(depth);
      if (typeof value === 'symbol') {
        if (value === PAUSED) return this.#pause(this.#fields, object, shape, i, depth);
        this.#spend(value === HOLE ? Cost.key * keys.length : malformed());
      } else if (special) {
        if (this.hasHandles) build.checkMethod(object, keys[i] ?? '', value);
        build.define(object, keys[i] ?? '', value);
      } else object[keys[i] ?? ''] = value;
    }
    return object;
  }

  /** `cost` is that of each element, if it has not been spent. */
  #elements(array: unknown[], length: number, i: number, cost: number, depth: number): unknown {
    for (; i < length; i++) {
      const value = this.#value(depth);
      if (typeof value !== 'symbol') {
        this.#spend(cost);
        array[i] = value;
      } else if (value === PAUSED) {
        return this.#pause(this.#elements, array, length, i, cost, depth);
      } else if (i >= array.length) {
        throw limitError('has an array with a hole after 33 million elements');
      } else if (value === END) break;
    }
    return this.#entries(array, 'properties', depth);
  }

  /** `key` is END until the next entry's key has been read. */
  #entries(target: object, kind: Entries, depth: number, count = 0, key: unknown = END): unknown {
    for (;;) {
      const value = this.#value(depth);
      if (value === PAUSED) return this.#pause(this.#entries, target, kind, depth, count, key);
      if (value === END && key === END) {
        return kind === 'hidden' ? this.#entries(target, 'error', depth) : target;
      }
      if (typeof value === 'symbol') malformed();
      if (key === END && kind !== 'set') {
        key = value;
      } else {
        this.#insert(target, kind, count++, key === END ? value : key, value);
        key = END;
      }
    }
  }

  /**
   * V8 hashes numbers, BigInts and long strings with no secret, so a tenant can choose keys that
   * collide. Every insertion is then slow, where otherwise only one that meets a pause is.
   */
  #insert(target: object, kind: Entries, count: number, key: unknown, value: unknown): void {
    const length = typeof key === 'string' ? key.length : 0;
    const started = count > 256 || length > 4096 ? now() : 0;
    if (count === format.MANY_KEYS) format.withManyKeys.add(target);
    if (kind === 'map' || kind === 'set') this.#spend(Cost.member);
    else this.#spend(count < 128 ? Cost.key : Cost.property);
    if (kind === 'map') (target as Map<unknown, unknown>).set(key, value);
    else if (kind === 'set') (target as Set<unknown>).add(key);
    else if (typeof key !== 'string') malformed();
    else if (kind === 'properties') {
      if (this.hasHandles) build.checkMethod(target, key, value);
      build.addProperty(target, key, value);
    } else if (!this.hasHandles || typeof value !== 'function')
      build.addToError(target as Error, key, value, kind === 'error');
    if (started === 0 || now() - started < SLOW_INSERTION_MS * (1 + length / 8192)) return;
    this.#nextCheck = 0;
    if (++this.#slowInsertions > 1000 + this.cost / 65536)
      throw limitError('has keys that collide');
  }
}

/** In one go, for a message that the host wrote. It throws as step() does. */
export function decode(message: Buffer): unknown[] {
  const decoder = new Decoder(message);
  decoder.step(Infinity);
  return decoder.values;
}
