// The methods of arrays and buffers whose originals look up a species, or may run an index's setter.
import { iterate } from './iteration';
import { call, isArray, original, originalGetter, snapshotOf } from './originals';
import { append, get } from './properties';

type Visit = (item: unknown, index: number, all: unknown) => unknown;

export const TypedArray = snapshotOf(Uint8Array)?.[1] as Uint8ArrayConstructor;
const { prototype: typedPrototype } = TypedArray;

const ITERATOR = original(Symbol, 'iterator');
const bufferOf = originalGetter(typedPrototype, 'buffer');
const offsetOf = originalGetter(typedPrototype, 'byteOffset');
const lengthOf = originalGetter(typedPrototype, 'length');
const kindOf = originalGetter(typedPrototype, original(Symbol, 'toStringTag') as never);
const globals = engine.originals();
const trunc = original(Math, 'trunc');

/** An index that counts from the end if it is negative. */
function indexIn(length: number, given: number | undefined, otherwise: number): number {
  const index = given === undefined ? otherwise : trunc(given) || 0;
  if (index < 0) return index + length < 0 ? 0 : index + length;
  return index > length ? length : index;
}

function appendAll(to: unknown[], items: unknown[], start: number, end: number): unknown[] {
  for (let i = start; i < end; i++) append(to, get(items, i));
  return to;
}

function map(this: unknown[], visit: Visit): unknown[] {
  const result: unknown[] = [];
  for (let i = 0; i < this.length; i++) append(result, visit(get(this, i), i, this));
  return result;
}

function flatten(to: unknown[], items: unknown[], depth: number): unknown[] {
  for (let i = 0; i < items.length; i++) {
    const item = get(items, i);
    if (depth > 0 && isArray(item)) flatten(to, item, depth - 1);
    else append(to, item);
  }
  return to;
}

export const ARRAY_METHODS = {
  map,

  push(this: unknown[], ...items: unknown[]): number {
    for (let i = 0; i < items.length; i++) append(this, items[i]);
    return this.length;
  },

  unshift(this: unknown[], ...items: unknown[]): number {
    const all = appendAll(items, this, 0, this.length);
    this.length = 0;
    return appendAll(this, all, 0, all.length).length;
  },

  filter(this: unknown[], keep: Visit): unknown[] {
    const result: unknown[] = [];
    for (let i = 0; i < this.length; i++) {
      const item = get(this, i);
      if (keep(item, i, this)) append(result, item);
    }
    return result;
  },

  slice(this: unknown[], start?: number, end?: number): unknown[] {
    const { length } = this;
    return appendAll([], this, indexIn(length, start, 0), indexIn(length, end, length));
  },

  splice(this: unknown[], start: number, count = Infinity, ...items: unknown[]): unknown[] {
    const { length } = this;
    const from = indexIn(length, start, 0);
    const to = count > 0 ? indexIn(length, from + count, length) : from;
    const removed = appendAll([], this, from, to);
    const tail = appendAll(items, this, to, length);
    this.length = from;
    appendAll(this, tail, 0, tail.length);
    return removed;
  },

  concat(this: unknown[], ...items: unknown[]): unknown[] {
    return flatten(flatten([], this, 0), items, 1);
  },

  flat(this: unknown[], depth = 1): unknown[] {
    return flatten([], this, depth);
  },

  flatMap(this: unknown[], visit: Visit): unknown[] {
    return flatten([], call(map, this, visit), 1);
  },
};

export const ARRAY_STATICS = {
  from(items: Iterable<unknown>, visit?: Visit): unknown[] {
    const result: unknown[] = [];
    if (get(items, ITERATOR) === undefined) {
      appendAll(result, items as unknown[], 0, get(items, 'length') as number);
    } else {
      for (const item of iterate(items)) append(result, item);
    }
    return visit ? call(map, result, visit) : result;
  },
};

function typeOf(array: Uint8Array): Uint8ArrayConstructor {
  return globals[kindOf(array)] as Uint8ArrayConstructor;
}

function subarray(this: Uint8Array, start?: number, end?: number): Uint8Array {
  const type = typeOf(this);
  const length = lengthOf(this);
  const from = indexIn(length, start, 0);
  const to = indexIn(length, end, length);
  const offset = offsetOf(this) + from * type.BYTES_PER_ELEMENT;
  return new type(bufferOf(this), offset, to > from ? to - from : 0);
}

export const TYPED_ARRAY_METHODS = {
  subarray,

  slice(this: Uint8Array, start?: number, end?: number): Uint8Array {
    return new (typeOf(this))(call(subarray, this, start, end));
  },
};

export const BUFFER_METHODS = {
  slice(this: ArrayBuffer, start?: number, end?: number): ArrayBufferLike {
    return bufferOf(new Uint8Array(call(subarray, new Uint8Array(this), start, end)));
  },
};
