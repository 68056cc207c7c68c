// Reads an X.509 certificate (RFC 5280), and writes its names as Node does.
import { failure } from '../crypto/natives';
import { type Element, TAG, bodyOf, childrenOf, explicit, oidOf, parse } from './der';

const SET = 0x31;
const UTF8_STRING = 12;
const UTC_TIME = 23;
const BMP_STRING = 30;

/** The tags of a GeneralName. */
export const NAME_TAGS = { email: 0x81, dns: 0x82, uri: 0x86, ip: 0x87, id: 0x88 };

const ATTRIBUTES = new Map([
  ['2.5.4.3', 'CN'],
  ['2.5.4.4', 'SN'],
  ['2.5.4.5', 'serialNumber'],
  ['2.5.4.6', 'C'],
  ['2.5.4.7', 'L'],
  ['2.5.4.8', 'ST'],
  ['2.5.4.9', 'street'],
  ['2.5.4.10', 'O'],
  ['2.5.4.11', 'OU'],
  ['2.5.4.12', 'title'],
  ['2.5.4.13', 'description'],
  ['2.5.4.15', 'businessCategory'],
  ['2.5.4.17', 'postalCode'],
  ['2.5.4.42', 'GN'],
  ['2.5.4.97', 'organizationIdentifier'],
  ['1.2.840.113549.1.9.1', 'emailAddress'],
  ['0.9.2342.19200300.100.1.1', 'UID'],
  ['0.9.2342.19200300.100.1.25', 'DC'],
  ['1.3.6.1.4.1.311.60.2.1.1', 'jurisdictionL'],
  ['1.3.6.1.4.1.311.60.2.1.2', 'jurisdictionST'],
  ['1.3.6.1.4.1.311.60.2.1.3', 'jurisdictionC'],
]);

/** Each item is a set of attributes, which nearly always has one. */
export type Name = [type: string, value: string][][];

export interface Certificate {
  der: OwnBytes;
  /** What the signature covers. */
  signed: OwnBytes;
  algorithm: OwnBytes;
  signature: OwnBytes;
  serial: OwnBytes;
  issuer: Name;
  subject: Name;
  notBefore: Date;
  notAfter: Date;
  publicKey: OwnBytes;
  /** The DER of each, by its identifier. */
  extensions: Map<string, OwnBytes>;
}

export const latin1 = (bytes: Uint8Array): string =>
  [...bytes].map((byte) => String.fromCharCode(byte)).join('');

const malformed = (): Error => failure('DECODE_ERROR', 'The certificate is malformed.');

function textOf(element: Element | undefined): string {
  if (!element) throw malformed();
  if (element.tag === UTF8_STRING) return engine.readUtf8(element.body);
  if (element.tag !== BMP_STRING) return latin1(element.body);
  return element.body.toHex().replace(/.{4}/g, (unit) => String.fromCharCode(parseInt(unit, 16)));
}

function nameOf(element: Element | undefined): Name {
  return childrenOf(element).map((set) =>
    childrenOf(set, SET).map((attribute) => {
      const [type, value] = childrenOf(attribute);
      return [ATTRIBUTES.get(oidOf(type)) ?? oidOf(type), textOf(value)];
    }),
  );
}

function timeOf(element: Element | undefined): Date {
  const text = textOf(element);
  const century = element?.tag === UTC_TIME ? (text < '50' ? '20' : '19') : '';
  const fields = /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)Z$/;
  const time = new Date((century + text).replace(fields, '$1-$2-$3T$4:$5:$6Z'));
  if (!fields.test(century + text) || isNaN(time.getTime())) throw malformed();
  return time;
}

export function readCertificate(bytes: OwnBytes): Certificate {
  const outer = parse(bytes);
  const [signed, algorithm, signature] = childrenOf(outer);
  const fields = childrenOf(signed).filter(({ tag }) => tag !== explicit(0));
  const [serial, innerAlgorithm, issuer, validity, subject, publicKey, ...rest] = fields;
  if (!signed || !algorithm || !innerAlgorithm || !publicKey) throw malformed();
  if (!engine.areEqual(algorithm.whole, innerAlgorithm.whole)) throw malformed();
  const extensions = new Map<string, OwnBytes>();
  const list = rest.find(({ tag }) => tag === explicit(3));
  for (const extension of list ? childrenOf(parse(list.body)) : []) {
    const parts = childrenOf(extension);
    const oid = oidOf(parts[0]);
    if (extensions.has(oid)) throw malformed();
    extensions.set(oid, bodyOf(parts.at(-1), TAG.octets));
  }
  const [notBefore, notAfter] = childrenOf(validity);
  return {
    der: outer.whole,
    signed: signed.whole,
    algorithm: algorithm.whole,
    signature: bodyOf(signature, TAG.bits).subarray(1),
    serial: bodyOf(serial, TAG.integer),
    issuer: nameOf(issuer),
    subject: nameOf(subject),
    notBefore: timeOf(notBefore),
    notAfter: timeOf(notAfter),
    publicKey: publicKey.whole,
    extensions,
  };
}

export const publicKeyIn = (bytes: OwnBytes): OwnBytes => readCertificate(bytes).publicKey;

const hexOf = (character: string): string => character.charCodeAt(0).toString(16).padStart(2, '0');

/** RFC 2253's escapes. */
function escapeValue(value: string): string {
  return value
    .replace(/[,+"\\<>;]|^[ #]| $/g, '\\$&')
    .replace(/[^ -~\x80-\uffff]/g, (each) => `\\${hexOf(each).toUpperCase()}`);
}

export function formatName(name: Name, separator = '\n', plus = ' + '): string {
  return name
    .map((set) => set.map(([type, value]) => `${type}=${escapeValue(value)}`).join(plus))
    .join(separator);
}

/** What could be taken for the end of a name is written as a JSON string. */
function quoted(text: string, unsafe = /[^ -~]|["\\,']/g): string {
  const escaped = text.replace(unsafe, (each) => {
    if (each === '"' || each === '\\') return `\\${each}`;
    return each === "'" ? each : `\\u00${hexOf(each)}`;
  });
  return escaped === text && !text.includes("'") ? text : `"${escaped}"`;
}

export function formatAddress(bytes: Uint8Array): string {
  if (bytes.length === 4) return [...bytes].join('.');
  if (bytes.length !== 16) return `<invalid length=${String(bytes.length)}>`;
  const groups = bytes.toHex().toUpperCase().match(/.{4}/g) ?? [];
  return groups.map((group) => group.replace(/^0{1,3}/, '')).join(':');
}

export function formatGeneralName(name: Element): string {
  const { tag, body } = name;
  if (tag === NAME_TAGS.dns) return `DNS:${quoted(latin1(body))}`;
  if (tag === NAME_TAGS.email) return `email:${quoted(latin1(body))}`;
  if (tag === NAME_TAGS.uri) return `URI:${quoted(latin1(body))}`;
  if (tag === NAME_TAGS.ip) return `IP Address:${formatAddress(body)}`;
  if (tag === NAME_TAGS.id) return `Registered ID:${oidOf(name, tag)}`;
  if (tag !== explicit(4)) return 'othername:<unsupported>';
  const text = formatName(nameOf(parse(body)).reverse(), ',', '+');
  return `DirName:${quoted(text, /["\\,']/g)}`;
}
