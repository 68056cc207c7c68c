// All of the Encoding standard, with its tables.
import * as library from '@exodus/bytes/encoding.js';

export const TextDecoder = library.TextDecoder as new (
  label: string,
  options: object,
) => { encoding: string; decode(bytes: Uint8Array, options: object): unknown };

export { TextDecoderStream, TextEncoderStream } from '@exodus/bytes/encoding.js';
