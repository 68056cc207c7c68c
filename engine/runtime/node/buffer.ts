// The binding under Node's Buffer.
import { toBytes } from '../shared/idl';
import { lib, nodeError, withCode } from './lib';

export const ENCODINGS = ['ascii', 'utf8', 'base64', 'utf16le', 'latin1', 'hex', 'base64url'];
export type Encoding = number;
const ASCII = 0;
export const UTF8 = 1;
export const BASE64 = 2;
export const UTF16 = 3;
const LATIN1 = 4;
export const BASE64URL = 6;

const MAX_STRING_LENGTH = 2 ** 29 - 24;

const getter = Object.getOwnPropertyDescriptor(
  Object.getPrototypeOf(Uint8Array.prototype),
  'byteLength',
) as { get: () => number };
const sizeOfArray = Function.prototype.call.bind(getter.get) as (array: unknown) => number;

const wrongType = (message: string): Error =>
  withCode(new TypeError(message), 'ERR_INVALID_ARG_TYPE');
const outOfRange = (): Error => withCode(new RangeError('Index out of range'), 'ERR_OUT_OF_RANGE');

function sizeOf(view: unknown): number {
  try {
    return sizeOfArray(view);
  } catch {
    if (ArrayBuffer.isView(view)) return view.byteLength;
    throw wrongType('argument must be a buffer');
  }
}

function toIndex(given: unknown, otherwise: number): number {
  const index = given === undefined ? otherwise : Math.trunc(given as number) || 0;
  if (index < 0) throw outOfRange();
  return index;
}

export function textOf(view: ArrayBufferView, encoding: Encoding, from = 0, to = Infinity): string {
  const text = engine.bytesToText(view, encoding, from, to);
  if (text !== undefined) return text;
  const message = `Cannot create a string longer than 0x${MAX_STRING_LENGTH.toString(16)} characters`;
  throw withCode(new Error(message), 'ERR_STRING_TOO_LONG');
}

const slicer = (encoding: Encoding) =>
  function (this: ArrayBufferView, start: unknown, end: unknown): string {
    const size = sizeOf(this);
    const from = toIndex(start, 0);
    const to = toIndex(end, size);
    if (from > size) throw nodeError('ERR_BUFFER_OUT_OF_BOUNDS');
    if (to > size) throw outOfRange();
    return textOf(this, encoding, from, to);
  };

const writer = (encoding: Encoding) =>
  function (this: ArrayBufferView, text: unknown, offset: unknown, length: unknown): number {
    const size = sizeOf(this);
    if (typeof text !== 'string') throw wrongType('argument must be a string');
    const from = toIndex(offset, 0);
    if (from > size) throw nodeError('ERR_BUFFER_OUT_OF_BOUNDS', 'offset');
    return engine.textToBytes(this, encoding, from, from + toIndex(length, size), text);
  };

const encode = (text: string, encoding: string | undefined): Uint8Array =>
  lib('buffer').Buffer.from(text, encoding);

function search(
  view: ArrayBufferView,
  wanted: Uint8Array,
  offset: number,
  encoding: Encoding,
  forwards: boolean,
): number {
  const size = sizeOf(view);
  const length = sizeOf(wanted);
  const from = Math.trunc(offset) + (offset <= -1 ? size : 0);
  if (length === 0) return Math.min(Math.max(from, 0), size);
  if (from < 0 && !forwards) return -1;
  if (encoding !== UTF16) return engine.findBytes(view, wanted, from, forwards, false);
  const units = toBytes(wanted).subarray(0, length - (length % 2));
  return engine.findBytes(view, units, from - (from % 2), forwards, true);
}

/** Returns -1 if there is nothing to fill with, and -2 if the range does not fit. */
function fill(
  view: Uint8Array,
  value: unknown,
  from: number,
  to: number,
  encoding?: string,
): number {
  if (from > to || to > sizeOf(view)) return -2;
  const target = toBytes(view).subarray(from, to);
  if (typeof value !== 'string' && !ArrayBuffer.isView(value)) {
    target.fill(value as number);
    return 0;
  }
  const pattern = toBytes(typeof value === 'string' ? encode(value, encoding) : value);
  if (pattern.length === 0) return to > from ? -1 : 0;
  target.set(pattern.subarray(0, to - from));
  for (let done = pattern.length; done < to - from; done *= 2) target.copyWithin(done, 0, done);
  return 0;
}

function isValid(input: ArrayBufferView | ArrayBuffer, encoding: Encoding): boolean {
  const buffer = ArrayBuffer.isView(input) ? input.buffer : input;
  if ((buffer as ArrayBuffer).detached) {
    throw withCode(new Error('Cannot validate on a detached buffer'), 'ERR_INVALID_STATE');
  }
  return engine.isValidText(toBytes(input), encoding);
}

const swapper = (size: number) => (view: Uint8Array) => {
  engine.swapBytes(view, size);
  return view;
};

const oneByte = new Uint8Array(1);

export function bufferBinding(): object {
  const binding: Record<string, unknown> = {
    kMaxLength: Number.MAX_SAFE_INTEGER,
    kStringMaxLength: MAX_STRING_LENGTH,
    // The engine's allocator never looks at it: new memory always holds zeros.
    getZeroFillToggle: () => new Uint8Array(1),
    byteLengthUtf8: (text: string) => engine.utf8Length(text),
    compare: (a: Uint8Array, b: Uint8Array) => {
      sizeOf(a);
      return engine.compareBytes(a, b);
    },
    compareOffset(
      a: Uint8Array,
      b: Uint8Array,
      bFrom: number,
      aFrom: number,
      bTo: number,
      aTo: number,
    ) {
      return engine.compareBytes(toBytes(a).subarray(aFrom, aTo), toBytes(b).subarray(bFrom, bTo));
    },
    fill,
    indexOfBuffer: search,
    indexOfString: (view: Uint8Array, text: string, at: number, encoding: Encoding, on: boolean) =>
      search(view, encode(text, ENCODINGS[encoding]), at, encoding, on),
    indexOfNumber(view: Uint8Array, byte: number, at: number, forwards: boolean) {
      oneByte[0] = byte;
      return search(view, oneByte, at, LATIN1, forwards);
    },
    isAscii: (input: ArrayBuffer) => isValid(input, ASCII),
    isUtf8: (input: ArrayBuffer) => isValid(input, UTF8),
    swap16: swapper(2),
    swap32: swapper(4),
    swap64: swapper(8),
    atob: (text: string) => engine.use('base', 'atob')(text),
    btoa: (text: string) => engine.use('base', 'btoa')(text),
  };
  ENCODINGS.forEach((name, encoding) => {
    const prefix = name === 'utf16le' ? 'ucs2' : name;
    binding[`${prefix}Slice`] = slicer(encoding);
    binding[`${prefix}Write`] = writer(encoding);
  });
  return binding;
}

const TOO_WIDE: Record<string, RegExp> = { ascii: /[^\0-\x7f]/gu, latin1: /[^\0-\xff]/gu };

/** For `buffer.transcode`. It returns a number if it cannot. */
export function transcode(source: Uint8Array, from: string, to: string): Uint8Array | number {
  const known = ['ascii', 'latin1', 'utf8', 'utf16le'];
  if (!known.includes(from) || !known.includes(to)) return 1;
  const text = textOf(source, ENCODINGS.indexOf(from === 'ascii' ? 'latin1' : from));
  const tooWide = TOO_WIDE[to];
  return encode(tooWide ? text.replace(tooWide, '?') : text, to);
}
