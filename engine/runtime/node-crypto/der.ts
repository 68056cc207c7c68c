// DER and PEM, for the containers around keys and for certificates. BoringSSL reads the keys.
import { concat, failure } from '../crypto/natives';

export const TAG = { boolean: 1, integer: 2, bits: 3, octets: 4, null: 5, oid: 6, sequence: 0x30 };

/** The tag of `[number]`, when it holds other elements. */
export const explicit = (number: number): number => 0xa0 + number;

export interface Element {
  tag: number;
  body: OwnBytes;
  /** With its tag and length. */
  whole: OwnBytes;
}

const malformed = (): Error => failure('DECODE_ERROR', 'The DER is malformed.');

export const toInteger = (bytes: Uint8Array): number => bytes.reduce((sum, b) => 256 * sum + b, 0);

/** The first element in `bytes`. */
export function parse(bytes: OwnBytes): Element {
  const [tag = 0, first = 0] = bytes;
  const start = first < 0x80 ? 2 : 2 + first - 0x80;
  const end = start + (first < 0x80 ? first : toInteger(bytes.subarray(2, start)));
  if (first === 0x80 || (tag & 0x1f) === 0x1f || end > bytes.length) throw malformed();
  return { tag, body: bytes.subarray(start, end), whole: bytes.subarray(0, end) };
}

export function bodyOf(element: Element | undefined, tag: number): OwnBytes {
  if (element?.tag !== tag) throw malformed();
  return element.body;
}

export function childrenOf(element: Element | undefined, tag = TAG.sequence): Element[] {
  const children: Element[] = [];
  for (let rest = bodyOf(element, tag); rest.length > 0;) {
    const child = parse(rest);
    children.push(child);
    rest = rest.subarray(child.whole.length);
  }
  return children;
}

/** Far above any that is in use. The time to read an arc grows with the square of its length. */
const MAX_OID_BYTES = 1024;

/** In dotted form. */
export function oidOf(element: Element | undefined, tag = TAG.oid): string {
  const arcs: bigint[] = [];
  let arc = 0n;
  const body = bodyOf(element, tag);
  if (body.length > MAX_OID_BYTES) throw malformed();
  for (const byte of body) {
    arc = (arc << 7n) | BigInt(byte & 0x7f);
    if (byte >= 0x80) continue;
    if (arcs.length === 0) arcs.push(arc < 80n ? arc / 40n : 2n, arc < 80n ? arc % 40n : arc - 80n);
    else arcs.push(arc);
    arc = 0n;
  }
  return arcs.join('.');
}

function digitsOf(number: number, base: number): number[] {
  return number < base ? [number] : [...digitsOf(Math.floor(number / base), base), number % base];
}

export function element(tag: number, ...pieces: Uint8Array[]): OwnBytes {
  const body = concat(...pieces);
  const size = digitsOf(body.length, 256);
  return concat(
    new Uint8Array([tag, ...(body.length < 0x80 ? [] : [0x80 + size.length]), ...size]),
    body,
  );
}

export const sequence = (...pieces: Uint8Array[]): OwnBytes => element(TAG.sequence, ...pieces);

export function integer(number: number): OwnBytes {
  const digits = digitsOf(number, 256);
  return element(TAG.integer, new Uint8Array((digits[0] ?? 0) < 0x80 ? digits : [0, ...digits]));
}

export function oid(dotted: string): OwnBytes {
  const [first = 0, second = 0, ...rest] = dotted.split('.').map(Number);
  const bytes = [40 * first + second, ...rest].flatMap((arc) =>
    digitsOf(arc, 128).map((digit, i, all) => (i < all.length - 1 ? digit + 0x80 : digit)),
  );
  return element(TAG.oid, new Uint8Array(bytes));
}

export interface Pem {
  label: string;
  /** Lines such as 'DEK-Info: ...'. */
  headers: string[];
  der: OwnBytes;
}

/** The first block that has one of `labels`. */
export function readPem(text: string, labels: string[]): Pem | undefined {
  const lines = text.split('\n').map((line) => line.trim());
  const start = lines.findIndex((line) =>
    labels.some((each) => line === `-----BEGIN ${each}-----`),
  );
  const label = lines[start]?.slice(11, -5);
  if (label === undefined) return undefined;
  const end = lines.indexOf(`-----END ${label}-----`, start);
  if (end < 0) return undefined;
  const inside = lines.slice(start + 1, end);
  try {
    const der = Uint8Array.fromBase64(inside.filter((line) => !line.includes(':')).join(''));
    return { label, headers: inside.filter((line) => line.includes(':')), der };
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

export function writePem({ label, headers, der }: Pem): string {
  const head = headers.length > 0 ? `${headers.join('\n')}\n\n` : '';
  const body = der.toBase64().replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN ${label}-----\n${head}${body}-----END ${label}-----\n`;
}
