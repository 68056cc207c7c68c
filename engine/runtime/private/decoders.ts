// All of the Encoding standard's decoders, with their tables.
import { TextDecoder } from '@exodus/bytes/encoding.js';

interface Decoder {
  encoding: string;
  decode(bytes: Uint8Array, options: object): string;
}

export function newDecoder(label: string, fatal: boolean, ignoreBOM: boolean): Decoder {
  const type = TextDecoder as new (label: string, options: object) => Decoder;
  return new type(label, { fatal, ignoreBOM });
}

export function encodingOf(decoder: Decoder): string {
  return decoder.encoding;
}

export function decode(decoder: Decoder, bytes: Uint8Array, stream: boolean): string {
  // A copy, because the library keeps views of it, and looks at its buffer.
  return decoder.decode(new Uint8Array(bytes), { stream });
}
