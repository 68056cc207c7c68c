// Turns the host's values into a message for a tenant. It copies as structured clone does, but keeps
// back two things of the host's: the bytes around a view of a buffer, and the parts of an error that
// host-errors.ts withholds.
import { types } from 'node:util';
import { CODE_CACHE, CompiledCode } from './compiled-code';
import {
  ERROR_TYPES,
  ErrorTag,
  MAX_DEPTH,
  REGEXP_FLAGS,
  Tag,
  VERSION,
  VIEW_TYPES,
  cloneError,
  tooDeep,
} from './format';
import { fieldsOf, isError, mayBeCause, messageOf, withoutFrames } from './host-errors';
import { Writer } from './writer';

export type HostFunction = (...args: unknown[]) => unknown;

/** Returns the number by which the tenant calls `fn`, with `holder` as its `this`. */
export type ExportFunction = (fn: HostFunction, holder: unknown) => number;

interface EncodeOptions {
  /** Without it, a function cannot be copied. */
  exportFunction?: ExportFunction;
  /** Returns a number for an object that should cross as a handle. */
  exportObject?: (object: object) => number | undefined;
  /** The value is another tenant's, so its errors hold nothing of the host's and stay whole. */
  relayed?: boolean;
}

const NO_OPTIONS: EncodeOptions = {};
const ERROR_TAGS = new Map([...ERROR_TYPES].map(([tag, type]) => [type.name, tag]));
const VIEW_TAGS = new Map([...VIEW_TYPES].map(([tag, name]) => [name, tag]));
const TWO_BYTE = /[\u0100-\uffff]/;
// Their contents are not properties, so a copy would be empty.
const OPAQUE =
  /^\[object (?:Promise|Weak\w+|Symbol|SharedArrayBuffer|\w*Generator|[\w ]*Iterator|WebAssembly\.\w+|Intl\.\w+|URL|URLSearchParams|Blob|File|Headers|Request|Response|\w+Stream)\]$/;

const kindOf = (object: object): string => Object.prototype.toString.call(object);

export function isOpaque(object: object): boolean {
  return OPAQUE.test(kindOf(object));
}

/** The number of each object. Most messages have so few that searching beats hashing. */
class Identities {
  readonly #few: (object | number)[] = [];
  #many: Map<object, number> | undefined;

  get(object: object): number | undefined {
    const index = this.#few.indexOf(object);
    return index >= 0 ? (this.#few[index + 1] as number) : this.#many?.get(object);
  }

  set(object: object, id: number): void {
    if (this.#few.length < 8) this.#few.push(object, id);
    else (this.#many ??= new Map()).set(object, id);
  }
}

class ValueWriter {
  readonly out = new Writer();
  errors: Set<Error> | undefined;
  readonly #options: EncodeOptions;
  readonly #ids = new Identities();
  #nextId = 0;
  #depth = 0;

  constructor(options: EncodeOptions) {
    this.#options = options;
  }

  value(value: unknown, holder?: object): void {
    const out = this.out;
    if (typeof value === 'string') this.#string(value);
    else if (typeof value === 'number') this.#number(value);
    else if (typeof value === 'boolean') out.byte(value ? Tag.true : Tag.false);
    else if (value === undefined) out.byte(Tag.undefined);
    else if (value === null) out.byte(Tag.null);
    else if (typeof value === 'bigint') this.#bigint(Tag.bigint, value);
    else if (typeof value === 'symbol')
      throw cloneError(`${value.toString()} could not be cloned.`);
    else if (typeof value === 'function') this.#function(value as HostFunction, holder);
    else this.#objectOrReference(value);
  }

  #string(text: string): void {
    if (this.out.shortText(Tag.oneByteString, text)) return;
    const twoByte = TWO_BYTE.test(text);
    this.out.byte(twoByte ? Tag.twoByteString : Tag.oneByteString);
    this.out.text(text, twoByte ? 'utf16le' : 'latin1');
  }

  #number(value: number): void {
    if (Object.is(value | 0, value)) {
      this.out.byte(Tag.int32);
      this.out.varint(((value << 1) ^ (value >> 31)) >>> 0);
    } else {
      this.#double(Tag.double, value);
    }
  }

  #double(tag: number, value: number): void {
    this.out.byte(tag);
    this.out.double(value);
  }

  #bigint(tag: number, value: bigint): void {
    const hex = value === 0n ? '' : (value < 0n ? -value : value).toString(16);
    const digits = Buffer.from(hex.padStart(Math.ceil(hex.length / 16) * 16, '0'), 'hex').reverse();
    this.out.byte(tag);
    this.out.varint(2 * digits.length + Number(value < 0n));
    this.out.bytes(digits);
  }

  #function(fn: HostFunction, holder: object | undefined): void {
    const { exportFunction } = this.#options;
    if (!exportFunction) {
      throw cloneError(
        'A function could not be cloned. Only the functions in `globals` reach a tenant.',
      );
    }
    this.#nextId++;
    this.out.byte(Tag.hostObject);
    this.out.varint(exportFunction(fn, holder));
  }

  #objectOrReference(object: object): void {
    const id = this.#ids.get(object);
    if (id !== undefined) {
      this.out.byte(Tag.reference);
      this.out.varint(id);
      return;
    }
    if (ArrayBuffer.isView(object)) this.#viewedBytes(object);
    this.#ids.set(object, this.#nextId++);
    if (++this.#depth > MAX_DEPTH) throw tooDeep();
    this.#object(object);
    this.#depth--;
  }

  #object(object: object): void {
    const handle = this.#options.exportObject?.(object);
    if (handle !== undefined) {
      this.out.byte(Tag.hostObject);
      this.out.varint(handle);
    } else if (Array.isArray(object)) {
      this.#array(object);
    } else if (object instanceof CompiledCode) {
      this.out.byte(Tag.hostObject);
      this.out.varint(CODE_CACHE);
      this.out.varint(object.bytes.length);
      this.out.bytes(object.bytes);
    } else if (Object.getPrototypeOf(object) === Object.prototype || !this.#builtIn(object)) {
      this.out.byte(Tag.object);
      this.#properties(object, Object.keys(object), Tag.objectEnd);
    }
  }

  /** Returns false for an instance of any other class, whose own properties are copied. */
  #builtIn(object: object): boolean {
    const out = this.out;
    if (ArrayBuffer.isView(object)) this.#view(object);
    else if (types.isDate(object)) this.#double(Tag.date, object.getTime());
    else if (types.isMap(object)) this.#collection(Tag.map, [...object].flat(), Tag.mapEnd);
    else if (types.isSet(object)) this.#collection(Tag.set, [...object], Tag.setEnd);
    else if (types.isArrayBuffer(object)) this.#buffer(new Uint8Array(object));
    else if (isError(object)) this.#error(object);
    else if (types.isRegExp(object)) this.#regExp(object);
    else if (types.isNumberObject(object)) this.#double(Tag.numberObject, object.valueOf());
    else if (types.isBooleanObject(object))
      out.byte(object.valueOf() ? Tag.trueObject : Tag.falseObject);
    else if (types.isBigIntObject(object)) this.#bigint(Tag.bigintObject, object.valueOf());
    else if (types.isStringObject(object)) {
      out.byte(Tag.stringObject);
      this.#string(object.valueOf());
    } else {
      if (types.isProxy(object))
        throw cloneError('A Proxy of a class instance could not be cloned.');
      if (isOpaque(object)) throw cloneError(`${kindOf(object)} could not be cloned.`);
      return false;
    }
    return true;
  }

  #properties(object: object, keys: string[], end: number, first = 0): void {
    for (let i = first; i < keys.length; i++) {
      const key = keys[i] ?? '';
      this.#string(key);
      this.value((object as Record<string, unknown>)[key], object);
    }
    this.out.byte(end);
    this.out.varint(keys.length - first);
  }

  #array(array: unknown[]): void {
    const { length } = array;
    const keys = Object.keys(array);
    // Indices come first and in order, so this shows that none is missing.
    const dense = length === 0 || keys[length - 1] === String(length - 1);
    this.out.byte(dense ? Tag.denseArray : Tag.sparseArray);
    this.out.varint(length);
    if (dense) {
      for (let i = 0; i < length; i++) this.value(array[i], array);
      this.#properties(array, keys, Tag.denseArrayEnd, length);
    } else {
      this.#properties(array, keys, Tag.sparseArrayEnd);
    }
    this.out.varint(length);
  }

  #collection(begin: number, items: unknown[], end: number): void {
    this.out.byte(begin);
    for (const item of items) this.value(item);
    this.out.byte(end);
    this.out.varint(items.length);
  }

  #regExp({ source, flags }: RegExp): void {
    this.out.byte(Tag.regExp);
    this.#string(source);
    this.out.varint(
      REGEXP_FLAGS.reduce((bits, flag, bit) => bits | (Number(flags.includes(flag)) << bit), 0),
    );
  }

  #buffer(bytes: Uint8Array): void {
    this.out.byte(Tag.buffer);
    this.out.varint(bytes.length);
    this.out.bytes(bytes);
  }

  /** A small Buffer is a window on a pool that holds other data of the host's. */
  #viewedBytes({ buffer, byteOffset, byteLength }: ArrayBufferView): void {
    if (byteLength === buffer.byteLength && types.isArrayBuffer(buffer)) {
      this.#objectOrReference(buffer);
    } else {
      this.#nextId++;
      this.#buffer(new Uint8Array(buffer, byteOffset, byteLength));
    }
  }

  #view(view: ArrayBufferView): void {
    const name = Reflect.get(view, Symbol.toStringTag) as string;
    const tag = VIEW_TAGS.get(name);
    if (tag === undefined) throw cloneError(`A ${name} could not be cloned.`);
    this.out.byte(Tag.view);
    for (const field of [tag, 0, view.byteLength, 0]) this.out.varint(field);
  }

  #error(error: Error): void {
    const out = this.out;
    (this.errors ??= new Set()).add(error);
    out.byte(Tag.error);
    const type = ERROR_TAGS.get(error.name);
    if (type !== undefined) out.byte(type);
    const { relayed } = this.#options;
    const message: unknown = relayed ? error.message : messageOf(error);
    if (message !== '' || Object.hasOwn(error, 'message')) {
      out.byte(ErrorTag.message);
      this.#string(String(message));
    }
    const { cause } = error;
    if (Object.hasOwn(error, 'cause') && (relayed || mayBeCause(cause))) {
      out.byte(ErrorTag.cause);
      this.value(relayed ? cause : withoutFrames(cause));
    }
    out.byte(ErrorTag.end);
  }
}

/**
 * Lists `errors`, and those in their fields, each with what structured clone leaves out of it: a
 * name of its own, and the other fields that may cross.
 */
function listErrors(errors: Set<Error>, { relayed = false }: EncodeOptions): unknown[] {
  // It adds the errors that it meets to the set, and so to this loop. Its bytes are not used.
  const scout = new ValueWriter({ relayed });
  scout.errors = errors;
  const list: unknown[] = [];
  for (const error of errors) {
    const fields = relayed ? Object.entries(error) : fieldsOf(error);
    const name: unknown = error.name;
    if (typeof name === 'string' && name !== 'Error' && !ERROR_TAGS.has(name)) {
      fields.push(['name', name]);
    }
    for (const [, value] of fields) if (typeof value === 'object') scout.value(value);
    list.push(error, Object.fromEntries(fields));
  }
  return list;
}

/** Throws a DataCloneError, a DonkyError for a limit, or whatever a getter throws. */
export function encode(first: unknown, second: unknown, options = NO_OPTIONS): Buffer {
  const encoder = new ValueWriter(options);
  encoder.out.byte(Tag.version);
  encoder.out.varint(VERSION);
  encoder.value(first);
  encoder.value(second);
  encoder.value(encoder.errors && listErrors(encoder.errors, options));
  return encoder.out.finish();
}

/** Returns the size, if the message is now at the start of `target`, or else bytes of its own. */
export function encodeInto(target: Buffer, first: unknown, second: unknown): number | Uint8Array {
  const message = encode(first, second);
  return message.length <= target.length ? message.copy(target) : message;
}

export class Encoder {
  message: Uint8Array = new Uint8Array(0);
  readonly #run: () => Uint8Array;

  constructor(first: unknown, second: unknown, options = NO_OPTIONS) {
    this.#run = () => encode(first, second, options);
  }

  /** Returns whether `message` is complete. It throws as encode() does. */
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- it takes one step
  step(_until: number): boolean {
    this.message = this.#run();
    return true;
  }
}
