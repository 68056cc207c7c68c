// V8's serialisation format, version 16, as far as structured clone uses it. The engine reads and
// writes it with V8's own code (src/objects/value-serializer.cc). The host has this implementation
// instead, because Node's is older and is not memory-safe.
import { DonkyError } from '../base/errors';

export const VERSION = 16;

export const MAX_DEPTH = 1000;

const code = (character: string): number => character.charCodeAt(0);

export const Tag = {
  version: 0xff,
  padding: 0,
  hole: code('-'),
  undefined: code('_'),
  null: code('0'),
  true: code('T'),
  false: code('F'),
  int32: code('I'),
  double: code('N'),
  bigint: code('Z'),
  oneByteString: code('"'),
  twoByteString: code('c'),
  reference: code('^'),
  object: code('o'),
  objectEnd: code('{'),
  sparseArray: code('a'),
  sparseArrayEnd: code('@'),
  denseArray: code('A'),
  denseArrayEnd: code('$'),
  date: code('D'),
  trueObject: code('y'),
  falseObject: code('x'),
  numberObject: code('n'),
  bigintObject: code('z'),
  stringObject: code('s'),
  regExp: code('R'),
  map: code(';'),
  mapEnd: code(':'),
  set: code("'"),
  setEnd: code(','),
  buffer: code('B'),
  immutableBuffer: code('C'),
  resizableBuffer: code('~'),
  view: code('V'),
  hostObject: code('\\'),
  error: code('r'),
} as const;

export const ErrorTag = {
  message: code('m'),
  stack: code('s'),
  cause: code('c'),
  end: code('.'),
} as const;

export const ERROR_TYPES = new Map<number, ErrorConstructor>([
  [code('E'), EvalError],
  [code('R'), RangeError],
  [code('F'), ReferenceError],
  [code('S'), SyntaxError],
  [code('T'), TypeError],
  [code('U'), URIError],
]);

/** By name, because not every Node has every type. */
export const VIEW_TYPES = new Map<number, string>([
  [code('b'), 'Int8Array'],
  [code('B'), 'Uint8Array'],
  [code('C'), 'Uint8ClampedArray'],
  [code('w'), 'Int16Array'],
  [code('W'), 'Uint16Array'],
  [code('d'), 'Int32Array'],
  [code('D'), 'Uint32Array'],
  [code('h'), 'Float16Array'],
  [code('f'), 'Float32Array'],
  [code('F'), 'Float64Array'],
  [code('q'), 'BigInt64Array'],
  [code('Q'), 'BigUint64Array'],
  [code('?'), 'DataView'],
]);

/** The flag of each bit, from the lowest. */
export const REGEXP_FLAGS = ['g', 'i', 'm', 'y', 'u', 's', 'l', 'd', 'v'];

export function cloneError(message: string): Error {
  return new DOMException(message, 'DataCloneError');
}

export function limitError(excess: string): DonkyError {
  return new DonkyError('ERR_DONKY_LIMIT', `A value cannot be copied because it ${excess}`);
}

export const tooDeep = (): DonkyError =>
  limitError(`is nested more than ${String(MAX_DEPTH)} deep`);
export const tooLarge = (): DonkyError => limitError('takes more than 128 MiB');
