// Checks what a site gives to its store. All of it is hostile, and may be as large as the site's memory.

const MAX_KEY_BYTES = 512;
const MAX_METADATA_BYTES = 1024;
const MAX_INTEGER = 2 ** 31 - 1;
const LONE_SURROGATE = /\p{Surrogate}/u;

/** @param {unknown} given @param {string} name */
export function textOf(given, name) {
  if (Object(given) === given) throw new TypeError(`${name} must be a string`);
  // Turning a vast BigInt into digits takes seconds.
  if (typeof given === 'bigint' && BigInt.asIntN(2048, given) !== given) {
    throw new RangeError(`${name} is too large a BigInt`);
  }
  return String(given);
}

/** @param {unknown} given @param {string} name */
export function prefixOf(given, name = 'A prefix') {
  const text = textOf(given, name);
  if (text.length > MAX_KEY_BYTES || Buffer.byteLength(text) > MAX_KEY_BYTES) {
    throw new RangeError(`${name} may take ${MAX_KEY_BYTES} bytes of UTF-8`);
  }
  // UTF-8 has one replacement for all of them, so different keys would become the same.
  if (LONE_SURROGATE.test(text)) throw new TypeError(`${name} cannot have a lone surrogate`);
  return text;
}

/** @param {unknown} given */
export function keyOf(given) {
  const key = prefixOf(given, 'A key');
  if (/^\.{0,2}$/.test(key)) throw new TypeError("A key cannot be empty, '.' or '..'");
  return key;
}

/** @param {unknown} given @returns {Record<string, unknown>} */
export function optionsOf(given) {
  if (typeof (given ??= {}) !== 'object') throw new TypeError('The options must be an object');
  return /** @type {Record<string, unknown>} */ (given);
}

/** As in Workers, a fraction is dropped. @param {unknown} given @param {string} name @param {number} least */
export function integerOf(given, name, least, most = MAX_INTEGER) {
  if (given === undefined || given === null) return undefined;
  const number = Math.trunc(Number(textOf(given, name)));
  if (number >= least && number <= most) return number;
  throw new RangeError(`${name} must be a number from ${least} to ${most}`);
}

/** Its JSON, or '' if there is none. @param {unknown} metadata */
export function metadataOf(metadata) {
  if (metadata === undefined || metadata === null) return '';
  const tooLarge = () => new RangeError(`Metadata may take ${MAX_METADATA_BYTES} bytes of JSON`);
  // It stops early, because a small value that repeats its parts can have JSON of any size.
  let least = 0;
  const json = JSON.stringify(metadata, (_, /** @type {unknown} */ value) => {
    const sized = typeof value === 'string' || value instanceof String || ArrayBuffer.isView(value);
    least += (sized && /** @type {{ length?: number }} */ (value).length) || 1;
    if (least > MAX_METADATA_BYTES) throw tooLarge();
    return value;
  });
  if (json === undefined) throw new TypeError('Metadata must be a value that JSON has');
  if (Buffer.byteLength(json) > MAX_METADATA_BYTES) throw tooLarge();
  return json;
}

/** @param {unknown} given */
function bytesOf(given) {
  if (given instanceof ArrayBuffer) return Buffer.from(given);
  if (!ArrayBuffer.isView(given)) return undefined;
  return Buffer.from(given.buffer, given.byteOffset, given.byteLength);
}

/**
 * @param {unknown} given
 * @param {(size: number) => void} reserve is told the value's size so far, and throws to refuse it
 */
export async function valueOf(given, reserve) {
  if (given instanceof ReadableStream) return readWhole(given, reserve);
  const value = Object(given) === given ? bytesOf(given) : textOf(given, 'A value');
  if (value === undefined) {
    throw new TypeError('A value must be a string, an ArrayBuffer, a view or a ReadableStream');
  }
  reserve(Buffer.byteLength(value));
  return typeof value === 'string' ? Buffer.from(value) : value;
}

/** @param {AsyncIterable<unknown>} stream @param {(size: number) => void} reserve */
async function readWhole(stream, reserve) {
  // A list of chunks would take far more than their bytes, if they are small.
  let whole = Buffer.alloc(0);
  let size = 0;
  for await (const chunk of stream) {
    const bytes = bytesOf(chunk);
    if (!bytes) throw new TypeError("A stream's chunks must be bytes");
    reserve(size + bytes.length);
    if (size + bytes.length > whole.length) {
      whole = Buffer.concat([whole], Math.max(size + bytes.length, Math.floor(1.5 * size)));
    }
    size += bytes.copy(whole, size);
  }
  return whole.subarray(0, size);
}
