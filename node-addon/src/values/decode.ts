// Turns a tenant's message into values. Every byte of it is hostile. It yields only data, and runs no
// setter of the host's.
import { types } from 'node:util';
import { Allowance, Cost } from './allowance';
import {
  ERROR_TYPES,
  ErrorTag,
  MAX_DEPTH,
  REGEXP_FLAGS,
  Tag,
  VERSION,
  VIEW_TYPES,
  cloneError,
  limitError,
  tooDeep,
} from './format';
import { MalformedMessage, Reader } from './reader';

const LAST_INDEX = 2 ** 32 - 2;
// Parsing a pattern cannot be interrupted, and one \p{...} can take tens of milliseconds.
const MAX_PATTERN_LENGTH = { v: 256, u: 4096, other: 65536 };

/** Returns what a handle stands for. Without one, a message has no handles. */
type ImportObject = (handle: number) => unknown;

interface ViewType {
  new (buffer: ArrayBuffer, offset: number, length: number): object;
  BYTES_PER_ELEMENT?: number;
}

function define(target: object, key: PropertyKey, value: unknown, enumerable = true): void {
  if (
    !Reflect.defineProperty(target, key, { value, enumerable, writable: true, configurable: true })
  ) {
    throw new MalformedMessage();
  }
}

/** Makes V8 keep `target`'s indices in a table, or a few bytes could make it allocate megabytes. */
function makeSparse(target: object): void {
  define(target, LAST_INDEX, 0);
  Reflect.deleteProperty(target, LAST_INDEX);
}

/** For a constructor that rejects what the tenant's V8 accepts, or what it would never send. */
function construct<T>(what: string, make: () => T): T {
  try {
    return make();
  } catch {
    throw cloneError(`${what} could not be cloned: this version of Node does not support it.`);
  }
}

class ValueReader {
  imported: Set<unknown> | undefined;
  readonly #in: Reader;
  readonly #objects: object[] = [];
  readonly #allowance: Allowance;
  readonly #importObject: ImportObject | undefined;
  #depth = 0;

  constructor(reader: Reader, allowance: Allowance, importObject: ImportObject | undefined) {
    this.#importObject = importObject;
    this.#allowance = allowance;
    this.#in = reader;
  }

  value(): unknown {
    this.#allowance.spend(Cost.slot);
    const tag = this.#in.tag();
    switch (tag) {
      case Tag.undefined:
        return undefined;
      case Tag.null:
        return null;
      case Tag.true:
        return true;
      case Tag.false:
        return false;
      case Tag.int32: {
        const zigzag = this.#in.varint();
        return (zigzag >>> 1) ^ -(zigzag & 1);
      }
      case Tag.double:
        this.#allowance.spend(Cost.boxed);
        return this.#in.double();
      case Tag.bigint:
        return this.#bigint();
      case Tag.oneByteString:
      case Tag.twoByteString:
        return this.#string(tag);
    }
    if (++this.#depth > MAX_DEPTH) throw tooDeep();
    const object = this.#object(tag);
    this.#depth--;
    return object instanceof ArrayBuffer && this.#in.accept(Tag.view) ? this.#view(object) : object;
  }

  #object(tag: number): object {
    switch (tag) {
      case Tag.reference:
        return this.#objects[this.#in.varint()] ?? this.#malformed();
      case Tag.object:
        return this.#properties(this.#add({}, Cost.object), Tag.objectEnd);
      case Tag.denseArray:
        return this.#denseArray();
      case Tag.sparseArray:
        return this.#sparseArray();
      case Tag.date:
        return this.#add(new Date(this.#in.double()));
      case Tag.trueObject:
      case Tag.falseObject:
        return this.#add(Object(tag === Tag.trueObject) as object);
      case Tag.numberObject:
        return this.#add(Object(this.#in.double()) as object);
      case Tag.bigintObject:
        return this.#add(Object(this.#bigint()) as object);
      case Tag.stringObject:
        return this.#add(Object(this.#string()) as object);
      case Tag.regExp:
        return this.#regExp();
      case Tag.map: {
        const map = this.#add(new Map<unknown, unknown>());
        while (!this.#in.accept(Tag.mapEnd)) map.set(this.#key(Cost.entry), this.value());
        this.#in.varint();
        return map;
      }
      case Tag.set: {
        const set = this.#add(new Set<unknown>());
        while (!this.#in.accept(Tag.setEnd)) set.add(this.#key(Cost.entry));
        this.#in.varint();
        return set;
      }
      case Tag.buffer:
      case Tag.immutableBuffer:
      case Tag.resizableBuffer: {
        const size = this.#in.varint();
        // It arrives with a fixed length, or the tenant could reserve the host's address space.
        if (tag === Tag.resizableBuffer) this.#in.varint();
        return this.#add(new Uint8Array(this.#in.bytes(size)).buffer);
      }
      case Tag.error:
        return this.#error();
      case Tag.hostObject:
        return this.#handle();
      default:
        return this.#malformed();
    }
  }

  #handle(): object {
    if (!this.#importObject) this.#malformed();
    const value = this.#importObject(this.#in.varint());
    (this.imported ??= new Set()).add(value);
    return this.#add(value as object);
  }

  #malformed(): never {
    throw new MalformedMessage();
  }

  #add<T extends object>(object: T, cost: number = Cost.container): T {
    this.#allowance.spend(cost);
    this.#objects.push(object);
    return object;
  }

  #key(cost: number): unknown {
    this.#allowance.spend(cost);
    return this.value();
  }

  #string(tag = this.#in.tag()): string {
    if (tag !== Tag.oneByteString && tag !== Tag.twoByteString) this.#malformed();
    const twoByte = tag === Tag.twoByteString;
    const size = this.#in.varint();
    if (size > this.#in.remaining) this.#malformed();
    this.#allowance.spend(Cost.boxed + size);
    return this.#in.text(size, twoByte ? 'utf16le' : 'latin1');
  }

  #bigint(): bigint {
    const header = this.#in.varint();
    const digits = Buffer.from(this.#in.bytes(Math.floor(header / 2))).reverse();
    this.#allowance.spend(Cost.boxed + 3 * digits.length);
    const magnitude = construct('A BigInt', () => BigInt(`0x0${digits.toString('hex')}`));
    return header % 2 ? -magnitude : magnitude;
  }

  #properties<T extends object>(target: T, end: number): T {
    const isArray = Array.isArray(target);
    let sparse = isArray;
    while (!this.#in.accept(end)) {
      const key = this.#key(0);
      if (typeof key !== 'string' && typeof key !== 'number') this.#malformed();
      const index = typeof key === 'number' || key.charCodeAt(0) <= 0x39 ? Number(key) : NaN;
      if (
        isArray &&
        (key === 'length' ||
          (index >= target.length && index <= LAST_INDEX && String(index >>> 0) === String(key)))
      ) {
        this.#malformed();
      }
      if (!sparse && index >= 0) {
        this.#allowance.spend(Cost.container);
        makeSparse(target);
        sparse = true;
      }
      const value = this.value();
      // Assigning is much faster, and is the same unless a prototype has the key.
      if (key in target) define(target, key, value);
      else (target as Record<PropertyKey, unknown>)[key] = value;
    }
    this.#in.varint();
    if (isArray) this.#in.varint();
    return target;
  }

  #denseArray(): unknown[] {
    const array = this.#add<unknown[]>([]);
    for (let left = this.#in.varint(); left > 0; left--) {
      if (this.#in.accept(Tag.hole)) {
        this.#allowance.spend(Cost.slot);
        array.length++;
      } else {
        array.push(this.value());
      }
    }
    return this.#properties(array, Tag.denseArrayEnd);
  }

  /** V8 sends any array that has ever had a hole this way, such as `new Array(n).fill(0)`. */
  #sparseArray(): unknown[] {
    const length = this.#in.varint();
    if (length > LAST_INDEX + 1) this.#malformed();
    const array = this.#add<unknown[]>([]);
    if (length <= this.#in.remaining) this.#allowance.spend(length * Cost.slot);
    else makeSparse(array);
    array.length = length;
    return this.#properties(array, Tag.sparseArrayEnd);
  }

  #regExp(): RegExp {
    const source = this.#string();
    const bits = this.#in.varint();
    const flags = REGEXP_FLAGS.filter((_, bit) => bits & (1 << bit)).join('');
    const limit =
      MAX_PATTERN_LENGTH[flags.includes('v') ? 'v' : flags.includes('u') ? 'u' : 'other'];
    if (source.length > limit)
      throw limitError(`has a RegExp of more than ${String(limit)} characters`);
    this.#allowance.spend(Cost.slow);
    return this.#add(construct('A RegExp', () => new RegExp(source, flags)));
  }

  #view(buffer: ArrayBuffer): object {
    const name = VIEW_TYPES.get(this.#in.varint()) ?? this.#malformed();
    const offset = this.#in.varint();
    const size = this.#in.varint();
    const tracksLength = this.#in.varint() % 2 === 1;
    const type = Reflect.get(globalThis, name) as ViewType;
    const bytes = tracksLength ? buffer.byteLength - offset : size;
    return this.#add(
      construct(
        `A ${name}`,
        () => new type(buffer, offset, Math.floor(bytes / (type.BYTES_PER_ELEMENT ?? 1))),
      ),
    );
  }

  #error(): Error {
    let tag = this.#in.byte();
    const type = ERROR_TYPES.get(tag);
    if (type) tag = this.#in.byte();
    const error = this.#add(new (type ?? Error)(), 4 * Cost.container);
    if (tag === ErrorTag.message) {
      define(error, 'message', this.#string(), false);
      tag = this.#in.byte();
    }
    const hasStack = tag === ErrorTag.stack;
    Reflect.deleteProperty(error, 'stack');
    define(error, 'stack', hasStack ? this.#string() : undefined, false);
    if (hasStack) tag = this.#in.byte();
    if (tag === ErrorTag.cause) {
      define(error, 'cause', this.value(), false);
      tag = this.#in.byte();
    }
    return tag === ErrorTag.end ? error : this.#malformed();
  }
}

/** Gives each error in `list` the fields that follow it. What was `imported` is not the sender's. */
function restoreErrors(list: unknown, allowance: Allowance, imported?: Set<unknown>): void {
  if (!Array.isArray(list) || imported?.has(list)) throw new MalformedMessage();
  for (let i = 0; i < list.length; i += 2) {
    const [error, fields] = [list[i], list[i + 1]] as unknown[];
    if (!types.isNativeError(error) || typeof fields !== 'object' || fields === null) {
      throw new MalformedMessage();
    }
    if (imported?.has(error) || imported?.has(fields)) throw new MalformedMessage();
    // A typed array or a String object would list millions of keys.
    if (Object.getPrototypeOf(fields) !== Object.prototype) throw new MalformedMessage();
    for (const [key, value] of Object.entries(fields)) {
      allowance.spend(Cost.entry);
      // Code that handles errors takes these for strings, and calls their methods.
      const textual = key === 'name' || key === 'message' || key === 'stack';
      if (
        textual ? typeof value === 'string' && value !== error[key] : !(key in Object.prototype)
      ) {
        define(error, key, value, !textual);
      }
    }
  }
}

/**
 * Throws MalformedMessage, a DataCloneError, or a DonkyError for a limit. `deadline` is by
 * performance.now().
 */
export function decode(message: Buffer, deadline: number, importObject?: ImportObject): unknown[] {
  return read(message, new Allowance(deadline), importObject);
}

export class Decoder {
  readonly values: unknown[] = [];
  /** An upper estimate of the host's memory that `values` hold, in bytes. */
  cost = 0;
  readonly #message: Buffer;

  constructor(message: Buffer, start = 0, end = message.length) {
    this.#message = message.subarray(start, end);
  }

  /** Returns whether `values` is complete. It throws as decode() does. */
  step(until: number): boolean {
    const allowance = new Allowance(until + 5000);
    this.values.push(...read(this.#message, allowance));
    this.cost = allowance.spent + this.#message.length;
    return true;
  }
}

function read(message: Buffer, allowance: Allowance, importObject?: ImportObject): unknown[] {
  const reader = new Reader(message);
  if (reader.byte() !== Tag.version || reader.varint() !== VERSION) throw new MalformedMessage();
  const decoder = new ValueReader(reader, allowance, importObject);
  const values: unknown[] = [];
  while (reader.remaining > 0) {
    if (values.push(decoder.value()) > 3) throw new MalformedMessage();
  }
  if (values[2] !== undefined) restoreErrors(values[2], allowance, decoder.imported);
  return values;
}
