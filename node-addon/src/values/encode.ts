// Turns the host's values into a message for a tenant. It copies as structured clone does, but keeps
// back two things of the host's: the bytes around a view of a buffer, and the parts of an error that
// host-errors.ts withholds.
//
// It recurses. When a step's time is up, each loop on the stack leaves a job that carries on from
// where the loop was, and returns. The next step runs those jobs in the same order.
import { inspect, types } from 'node:util';
import { now } from '../base/clock';
import { type Step, hiddenState, withPath } from '../protocol/refusal';
import { MAX_SHAPE_KEYS, SHAPE_SLOTS, SHARED_TAG, Service, Tag } from '../protocol/schema';
import { CompiledCode } from './compiled-code';
import { FLAT_SIZE, writeFlat } from './flat';
import * as format from './format';
import { MB, cloneError } from './format';
import { fieldsOf, isError, mayBeCause, messageOf, withoutFrames } from './host-errors';
import { hiddenClassOf, isSegments, opaqueTagOf } from './hidden-state';
import { Writer } from './writer';

export type HostFunction = (...args: unknown[]) => unknown;

/** Returns the handle by which the tenant calls `fn`, with `holder` as its `this`. */
export type ExportFunction = (fn: HostFunction, holder: unknown) => number;

/** For functions, streams and exposed objects. See protocol/handles.ts. */
export interface Describer {
  /** Gives the description of a handle, or the reason for a refusal, or nothing for plain data. */
  describe(value: object, holder: unknown): unknown[] | string | undefined;
}

interface EncodeOptions {
  handles?: Describer | undefined;
  /** Without it, a function cannot be copied. */
  exportFunction?: ExportFunction | undefined;
  /** Returns a number for an object that should cross as a handle. */
  exportObject?: (object: object) => number | undefined;
  /** The value is another tenant's, so its errors hold nothing of the host's and stay whole. */
  relayed?: boolean;
  /** What the path in a DataCloneError starts with. */
  name?: string;
  /** As in isolated-vm, a DataCloneError has no path, and instances of Node's classes are copied. */
  isolatedVm?: boolean;
}

type Fields = Record<PropertyKey, unknown>;

const NO_OPTIONS: EncodeOptions = {};
/** A unit of work is a value, or 128 bytes of a long one. */
const [FIRST_STEP_WORK, WORK_BETWEEN_CHECKS] = [65_536, 1024];
/** So few objects are faster to search than to hash. A Map of more is slow to grow. */
const [FEW_OBJECTS, OBJECTS_IN_A_MAP] = [32, 2 ** 18];
const END = Object.freeze({});
const TWO_BYTE = /[\u0100-\uffff]/;

/** It is several times faster than asking for the prototype. */
const isPlain = (object: object): boolean =>
  object.constructor === Object && (object as Fields)[Symbol.toStringTag] === undefined;

/** The keys of `array` other than its first `count` indices. */
function furtherKeys(array: unknown[], count: number): string[] {
  // Object.keys() makes a string of each index. Only inspect() can pass over them.
  if (count > 256 && count === array.length && !types.isProxy(array)) {
    const shown = inspect(array, { maxArrayLength: 0, depth: 0, customInspect: false });
    if (shown.endsWith(' more items ]')) return [];
  }
  const keys = Object.keys(array);
  const isCopied = (key: string): boolean => format.isIndex(key) && Number(key) < count;
  return keys.slice(keys.findLastIndex(isCopied) + 1);
}

function* propertiesOf(object: object, keys: string[]): Generator {
  for (const key of keys) {
    const value = (object as Fields)[key];
    if (value !== undefined || Object.hasOwn(object, key)) yield* [key, value];
  }
}

function* flatten(entries: Iterable<unknown[]>): Generator {
  for (const entry of entries) yield* entry;
}

function stepIn(holder: unknown, at: string | number): Step {
  if (types.isSet(holder)) return [Number(at), false, undefined];
  if (!types.isMap(holder)) return at;
  const keys = holder.keys();
  for (let i = 1; i < Number(at); i += 2) keys.next();
  return [Number(at), true, keys.next().value];
}

/** The properties that an error hides, and then its enumerable ones. */
function* partsOf(error: Error, relayed: boolean): Generator {
  const message: unknown = relayed ? error.message : messageOf(error);
  if (message !== '' || Object.hasOwn(error, 'message')) yield* ['message', String(message)];
  const { cause, name } = error as { cause: unknown; name: unknown };
  if (Object.hasOwn(error, 'cause') && (relayed || mayBeCause(cause))) {
    yield* ['cause', relayed ? cause : withoutFrames(cause)];
  }
  yield END;
  yield* flatten(relayed ? Object.entries(error) : fieldsOf(error));
  const isBuiltIn = format.ERROR_TYPES.some((type) => type.name === name);
  if (typeof name === 'string' && !isBuiltIn) yield* ['name', name];
}

/**
 * The first step does FIRST_STEP_WORK, whatever the time. Of a larger value, each part is copied as
 * it is when its step comes. If `first` is a string, an array in `second` is a list of arguments,
 * which has only its elements copied.
 */
export class Encoder {
  readonly out = new Writer();
  #until = Infinity;
  /** The work left until the next look at the clock. */
  #credit = FIRST_STEP_WORK;
  #jobs: (() => unknown)[] | undefined;
  /** Each object so far, and then the offset of its tag. */
  #few: unknown[] | undefined;
  #many: Map<object, number>[] | undefined;
  #shapes: string[][] | undefined;
  #shapeCount = 0;
  /** For each depth, the object that is being written and how far. Only a refusal reads it. */
  readonly #trail: unknown[] = [];

  constructor(
    private readonly first: unknown,
    private readonly second: unknown,
    private readonly options = NO_OPTIONS,
  ) {}

  get message(): Buffer {
    return this.out.finish();
  }

  /**
   * Works until now() reaches `until`, and returns whether `message` is complete. Throws a
   * DataCloneError, a DonkyError for a limit, or whatever a getter throws.
   */
  step(until: number): boolean {
    const jobs = this.#jobs;
    [this.#until, this.#jobs] = [until, undefined];
    if (jobs) {
      this.#credit = WORK_BETWEEN_CHECKS;
      for (const job of jobs) job();
    } else if (this.out.size === 0) {
      this.#value(this.first, 0);
      if (this.#due()) this.#later(this.#value, this.second, 0);
      else this.#value(this.second, 0);
    }
    return !(this.#jobs as unknown);
  }

  #due(): boolean {
    if (--this.#credit > 0) return false;
    if (this.#jobs || now() >= this.#until) return true;
    this.#credit = WORK_BETWEEN_CHECKS;
    return false;
  }

  #later<Args extends unknown[]>(method: (...args: Args) => unknown, ...args: Args): void {
    const job = (): unknown =>
      this.#due() ? (this.#jobs ??= []).push(job) : method.apply(this, args);
    (this.#jobs ??= []).push(job);
  }

  /** The error for the value that is inside `depth` objects. */
  #refusal(reason: string, depth: number): Error {
    const { name, isolatedVm } = this.options;
    const steps: Step[] = [];
    for (let i = 0; i < depth && !isolatedVm; i++) {
      steps.push(stepIn(this.#trail[2 * i], this.#trail[2 * i + 1] as string | number));
    }
    const root = name ?? (typeof this.first === 'string' ? 'arguments' : 'result');
    return cloneError(withPath(reason, root, steps));
  }

  /** `at` is where `value` is in `holder`: a key, an index, or a position in a collection. */
  #value(value: unknown, depth: number, holder?: object, at?: unknown): void {
    const { out } = this;
    if (out.simple(value)) return;
    if (holder) {
      this.#trail[2 * depth - 2] = holder;
      this.#trail[2 * depth - 1] = at;
    }
    if (typeof value === 'object') this.#object(value as object, depth + 1);
    else if (typeof value === 'string') this.#string(value);
    else if (typeof value === 'bigint') this.#bigint(value);
    else if (typeof value === 'symbol')
      throw this.#refusal(`${String(value)} could not be cloned.`, depth);
    else this.#function(value as HostFunction, depth, holder);
  }

  #function(fn: HostFunction, depth: number, holder: unknown): void {
    const { exportFunction } = this.options;
    const self = types.isMap(holder) || types.isSet(holder) ? undefined : holder;
    if (exportFunction) this.out.tagged(Tag.handle, exportFunction(fn, self));
    else if (!this.#handle(fn, depth, self)) {
      throw this.#refusal(
        'A function could not be cloned. Wrap it in expose() to let the tenant call it.',
        depth,
      );
    }
  }

  /** Returns whether `value` crosses as a handle. */
  #handle(value: object, depth: number, holder?: unknown): boolean {
    const description = this.options.handles?.describe(value, holder);
    if (description === undefined) return false;
    if (typeof description === 'string') throw this.#refusal(description, depth);
    this.out.tagged(Tag.handle, Service.handle);
    this.#object(description, 2);
    return true;
  }

  #string(text: string): void {
    const { out } = this;
    out.reserve(text.length);
    const width = TWO_BYTE.test(text) ? 2 : 1;
    out.tagged(width === 2 ? Tag.utf16 : Tag.latin1, width * text.length);
    this.#contents(text, width, 0);
  }

  #bigint(value: bigint): void {
    const hex = (value < 0n ? -value : value).toString(16);
    const digits = Buffer.from(hex.padStart(Math.ceil(hex.length / 16) * 16, '0'), 'hex');
    this.out.byte(Tag.bigInt);
    this.#bytes(Number(value < 0n), digits.reverse());
  }

  #bytes(tag: number, bytes: Uint8Array): void {
    this.out.tagged(tag, bytes.length);
    this.#contents(bytes, 1, 0);
  }

  #contents(source: string | Uint8Array, width: number, from: number, end = source.length): void {
    const { out } = this;
    out.reserve(width * (end - from));
    if (source.length < end) throw cloneError('A buffer shrank while it was being cloned.');
    for (; from < end && !this.#due(); from += MB) {
      const to = Math.min(from + MB, end);
      const offset = out.advance(width * (to - from));
      this.#credit -= (to - from) >> 7;
      if (typeof source !== 'string') out.bytes.set(source.subarray(from, to), offset);
      else out.bytes.write(source.slice(from, to), offset, width === 2 ? 'utf16le' : 'latin1');
    }
    if (from < end) this.#later(this.#contents, source, width, from, end);
  }

  /** Returns the offset of `object`'s tag if it has been written, and else notes that it is next. */
  #find(object: object): number | undefined {
    const { size } = this.out;
    const few = this.#few;
    if (!few) return void (this.#few = [object, size]);
    for (let i = 0; i < few.length; i += 2) if (few[i] === object) return few[i + 1] as number;
    if (few.length < 2 * FEW_OBJECTS) return void few.push(object, size);
    const many = (this.#many ??= []);
    for (const map of many) if (map.has(object)) return map.get(object);
    if ((many[0]?.size ?? Infinity) >= OBJECTS_IN_A_MAP && many.unshift(new Map()) > 64) {
      throw format.limitError('has more than 16 million objects');
    }
    return void many[0]?.set(object, size);
  }

  #object(object: object, depth: number): void {
    const { out } = this;
    const offset = this.#find(object);
    if (offset !== undefined) {
      out.bytes[offset] = (out.bytes[offset] ?? 0) | SHARED_TAG;
      out.tagged(Tag.reference, offset);
      return;
    }
    if (depth > format.MAX_DEPTH) throw format.tooDeep();
    if (this.#handle(object, depth - 1)) return;
    const handle = this.options.exportObject?.(object);
    if (handle !== undefined) {
      out.tagged(Tag.handle, handle);
    } else if (Array.isArray(object)) {
      const [start, { length }] = [out.size, object];
      out.tagged(Tag.array, length);
      this.#elements(object, start, length, 0, 0, depth);
    } else if (isPlain(object) || !this.#builtIn(object, depth)) {
      const keys = Object.keys(object);
      if (keys.length === 0 && isSegments(object))
        throw this.#refusal(hiddenState('Segments'), depth - 1);
      if (this.#shape(keys)) this.#fields(object as Fields, keys, 0, depth);
      else this.#items(propertiesOf(object, keys), depth, object);
    }
  }

  /** Writes an object's tag, and returns whether a shape gives its keys. */
  #shape(keys: string[]): boolean {
    const { out } = this;
    const shapes = (this.#shapes ??= []);
    search: for (let slot = shapes.length - 1; slot >= 0; slot--) {
      const known = shapes[slot];
      if (known?.length !== keys.length) continue;
      for (let i = 0; i < keys.length; i++) if (known[i] !== keys[i]) continue search;
      out.tagged(Tag.object, slot);
      return true;
    }
    const [start, slot] = [out.size, this.#shapeCount % SHAPE_SLOTS];
    out.tagged(Tag.shape, slot);
    out.byte(keys.length);
    const write = (key: string): boolean =>
      key.length < 128 && !format.mayBeIndex(key) && out.shortText(key);
    if (keys.length <= MAX_SHAPE_KEYS && keys.every(write)) {
      shapes[slot] = keys;
      this.#shapeCount++;
      return true;
    }
    out.size = start;
    out.byte(Tag.dictionary);
    return false;
  }

  #fields(object: Fields, keys: string[], i: number, depth: number): void {
    for (; i < keys.length && !this.#due(); i++) {
      const key = keys[i] ?? '';
      const value = object[key];
      if (value !== undefined || Object.hasOwn(object, key)) this.#value(value, depth, object, key);
      else this.out.byte(Tag.hole);
    }
    if (i < keys.length) this.#later(this.#fields, object, keys, i, depth);
  }

  /** `gap` grows with each hole and shrinks with each element, so holes take no time of their own. */
  #elements(array: unknown[], start: number, end: number, i: number, gap: number, depth: number) {
    const { out } = this;
    for (; i < end && gap < 64 && !this.#due(); i++) {
      const value = array[i];
      const present = value !== undefined || Object.hasOwn(array, i);
      gap += present ? -8 : 1;
      if (present) this.#value(value, depth, array, i);
      else out.byte(Tag.hole);
    }
    if (this.#due()) {
      this.#later(this.#elements, array, start, end, i, gap, depth);
      return;
    }
    if (i < end) {
      out.bytes[start] = ((out.bytes[start] ?? 0) & SHARED_TAG) | Tag.sparseArray;
      out.byte(Tag.end);
    }
    const keys =
      depth === 1 && i === end && typeof this.first === 'string'
        ? undefined
        : furtherKeys(array, i);
    if (keys?.length) this.#items(propertiesOf(array, keys), depth, array);
    else out.byte(Tag.end);
  }

  /** `last` is the item before, which is the key of a property's value. */
  #items(items: Iterator<unknown, unknown>, depth: number, holder: object, i = 0, last?: unknown) {
    const isCollection = types.isMap(holder) || types.isSet(holder);
    for (; !this.#due(); i++) {
      const { done, value } = items.next();
      if (done || value === END) this.out.byte(Tag.end);
      else this.#value(value, depth, holder, isCollection ? i : last);
      if (done) return;
      last = value;
    }
    this.#later(this.#items, items, depth, holder, i, last);
  }

  /** Returns false for an instance of any other class, whose own properties are copied. */
  #builtIn(object: object, depth: number): boolean {
    const { out } = this;
    this.#credit -= isError(object) ? 64 : 8;
    if (ArrayBuffer.isView(object)) this.#view(object, depth);
    else if (object instanceof CompiledCode) this.#bytes(Tag.code, object.bytes);
    else if (types.isDate(object)) out.double(Tag.date, object.getTime());
    else if (types.isArrayBuffer(object)) this.#bytes(Tag.buffer, this.#bytesOf(object, depth));
    else if (types.isMap(object) || types.isSet(object)) {
      out.byte(types.isMap(object) ? Tag.map : Tag.set);
      this.#items(types.isMap(object) ? flatten(object) : object[Symbol.iterator](), depth, object);
    } else if (isError(object)) {
      const type = format.ERROR_TYPES.findIndex(({ name }) => name === object.name);
      out.tagged(Tag.error, Math.max(type, 0));
      this.#items(partsOf(object, this.options.relayed ?? false), depth, object);
    } else if (types.isRegExp(object)) {
      let bits = 0;
      for (const flag of object.flags) bits |= 1 << format.REGEXP_FLAGS.indexOf(flag);
      out.tagged(Tag.regExp, bits);
      this.#string(object.source);
    } else if (types.isBoxedPrimitive(object)) {
      out.byte(Tag.boxed);
      this.#value(object.valueOf(), depth - 1);
    } else {
      if (types.isProxy(object)) {
        throw this.#refusal('A Proxy of a class instance could not be cloned.', depth - 1);
      }
      const hidden = this.options.isolatedVm ? opaqueTagOf(object) : hiddenClassOf(object);
      if (hidden !== undefined) throw this.#refusal(hiddenState(hidden), depth - 1);
      return false;
    }
    return true;
  }

  #bytesOf(buffer: ArrayBufferLike, depth: number): Uint8Array {
    try {
      return new Uint8Array(buffer);
    } catch {
      throw this.#refusal('An ArrayBuffer is detached and could not be cloned.', depth - 1);
    }
  }

  #view(view: ArrayBufferView, depth: number): void {
    const { buffer } = view;
    if (buffer.byteLength === 0) this.#bytesOf(buffer, depth);
    const { byteOffset, byteLength } = view;
    const name = Reflect.get(view, Symbol.toStringTag) as string;
    const type = format.VIEW_TYPES.indexOf(name);
    if (type < 0) throw this.#refusal(`A ${name} could not be cloned.`, depth - 1);
    this.out.tagged(Tag.view, type);
    this.out.tagged(0, byteLength); // The offset is always 0.
    // A small Buffer is a window on a pool that holds other data of the host's.
    if (byteLength === buffer.byteLength && types.isArrayBuffer(buffer)) this.#object(buffer, 1);
    else this.#bytes(Tag.buffer, new Uint8Array(buffer, byteOffset, byteLength));
  }
}

/** In one step. It throws as that does. */
export function encode(first: unknown, second: unknown, options = NO_OPTIONS): Buffer {
  const encoder = new Encoder(first, second, options);
  encoder.step(Infinity);
  return encoder.message;
}

/**
 * Returns the size, if the message is now at the start of `target`, or else bytes of its own. It
 * writes to `target` afresh after the last getter has run, so a getter may use `target` too. If
 * `first` is a name, `second` is an array of arguments that has no getter of its own.
 */
export function encodeInto(
  target: Buffer,
  first: unknown,
  second: unknown,
  options = NO_OPTIONS,
): number | Uint8Array {
  const size = target.length >= FLAT_SIZE ? writeFlat(target, first, second) : 0;
  if (size > 0) return size;
  const encoder = new Encoder(first, second, options);
  encoder.step(Infinity);
  const { out } = encoder;
  if (out.size > target.length) return out.finish();
  out.copyTo(target);
  return out.size;
}
