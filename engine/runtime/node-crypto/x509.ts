// The binding's side of X509Certificate.
import { CURVE_SIZES, bitLength, partsOf } from '../crypto/keys';
import { type SignatureInput, failure, hash, signMessage } from '../crypto/natives';
import { type Source, copyOf, nodeError, notSupported, toBuffer } from './binding';
import {
  type Certificate,
  NAME_TAGS,
  type Name,
  formatAddress,
  formatGeneralName,
  formatName,
  latin1,
  readCertificate,
} from './certificate';
import { type Element, TAG, bodyOf, childrenOf, oidOf, parse, readPem, writePem } from './der';
import { CHECK_FLAGS, canonicalAddress, coversHost, coversMailbox } from './host-names';
import { readPlain } from './key-encodings';
import { CURVE_NAMES, KeyObjectHandle, keyIn } from './keys';
import { RSA_PSS, limitsIn } from './pss';

const EXTENSIONS = {
  subjectKeyId: '2.5.29.14',
  keyUsage: '2.5.29.15',
  altNames: '2.5.29.17',
  constraints: '2.5.29.19',
  authorityKeyId: '2.5.29.35',
  extendedUsage: '2.5.29.37',
  access: '1.3.6.1.5.5.7.1.1',
};
const ACCESS_METHODS = new Map([
  ['1.3.6.1.5.5.7.48.1', 'OCSP'],
  ['1.3.6.1.5.5.7.48.2', 'CA Issuers'],
]);
const SIGNS_CERTIFICATES = 0x04;

/** The type of key, and the hash, of each algorithm but PSS. */
const SIGNATURES = new Map<string, [string, string?]>([
  ['1.2.840.113549.1.1.4', ['rsa', 'md5']],
  ['1.2.840.113549.1.1.5', ['rsa', 'sha1']],
  ['1.2.840.113549.1.1.11', ['rsa', 'sha256']],
  ['1.2.840.113549.1.1.12', ['rsa', 'sha384']],
  ['1.2.840.113549.1.1.13', ['rsa', 'sha512']],
  ['1.2.840.113549.1.1.14', ['rsa', 'sha224']],
  ['1.2.840.10045.4.1', ['ec', 'sha1']],
  ['1.2.840.10045.4.3.1', ['ec', 'sha224']],
  ['1.2.840.10045.4.3.2', ['ec', 'sha256']],
  ['1.2.840.10045.4.3.3', ['ec', 'sha384']],
  ['1.2.840.10045.4.3.4', ['ec', 'sha512']],
  ['1.3.101.112', ['ed25519']],
]);

const formatTime = (time: Date): string =>
  time
    .toUTCString()
    .replace(/^\w+, (\d+) (\w+) (\d+) (\S+)/, '$2 $1 $4 $3')
    .replace(/^(\w+) 0/, '$1  ');

/** A value that comes more than once is an array. */
function grouped(entries: string[][], always: boolean): object {
  const groups = Object.create(null) as Record<string, string | string[] | undefined>;
  for (const [key = '', value = ''] of entries) {
    const before = groups[key];
    groups[key] = before === undefined && !always ? value : [before ?? [], value].flat();
  }
  return groups;
}

export class CertificateHandle {
  readonly #fields: Certificate;

  constructor(source: Source) {
    const bytes = copyOf(source);
    const pem = readPem(engine.readUtf8(bytes), ['CERTIFICATE', 'TRUSTED CERTIFICATE']);
    if (!pem && bytes[0] !== TAG.sequence) {
      throw failure('NO_START_LINE', 'It is not a certificate in PEM or DER.', 'PEM_');
    }
    this.#fields = readCertificate(pem?.der ?? bytes);
  }

  subject = (): string | undefined => formatName(this.#fields.subject) || undefined;
  issuer = (): string | undefined => formatName(this.#fields.issuer) || undefined;
  getIssuerCert = (): undefined => undefined;
  validFrom = (): string => formatTime(this.#fields.notBefore);
  validTo = (): string => formatTime(this.#fields.notAfter);
  fingerprint = (): string => this.#fingerprint('sha1');
  fingerprint256 = (): string => this.#fingerprint('sha256');
  fingerprint512 = (): string => this.#fingerprint('sha512');
  raw = (): Uint8Array => toBuffer(this.#fields.der.slice());
  pem = (): string => writePem({ label: 'CERTIFICATE', headers: [], der: this.#fields.der });
  publicKey = (): KeyObjectHandle => new KeyObjectHandle(readPlain('spki', this.#fields.publicKey));
  keyUsage = (): string[] | undefined => this.#list('extendedUsage')?.map((each) => oidOf(each));
  subjectAltName = (): string | undefined =>
    this.#list('altNames')?.map(formatGeneralName).join(', ');
  infoAccess = (): string | undefined => this.#access()?.join('\n');
  checkPrivateKey = (key: KeyObjectHandle): boolean => this.publicKey().equals(key);

  serialNumber(): string {
    const { serial } = this.#fields;
    const number = BigInt.asIntN(8 * serial.length, BigInt(`0x0${serial.toHex()}`));
    const hex = (number < 0n ? -number : number).toString(16).toUpperCase();
    return `${number < 0n ? '-' : ''}${hex.length % 2 === 0 || hex === '0' ? '' : '0'}${hex}`;
  }

  checkCA(): boolean {
    const first = this.#list('constraints')?.[0];
    return first?.tag === TAG.boolean && (first.body[0] ?? 0) !== 0 && this.#maySignCertificates();
  }

  checkHost(host: string, flags: number): string | undefined {
    if (host.includes('\0')) throw nodeError('ERR_INVALID_ARG_VALUE', 'Invalid name', TypeError);
    return this.#names(NAME_TAGS.dns, 'CN', flags).find((name) => coversHost(name, host, flags));
  }

  checkEmail(email: string, flags: number): string | undefined {
    if (email.includes('\0')) throw nodeError('ERR_INVALID_ARG_VALUE', 'Invalid name', TypeError);
    const names = this.#names(NAME_TAGS.email, 'emailAddress', flags);
    return names.some((name) => coversMailbox(name, email)) ? email : undefined;
  }

  checkIP(ip: string): string | undefined {
    const address = canonicalAddress(ip);
    if (address === undefined) throw nodeError('ERR_INVALID_ARG_VALUE', 'Invalid IP', TypeError);
    const isIt = ({ tag, body }: Element): boolean =>
      tag === NAME_TAGS.ip && formatAddress(body) === address;
    return this.#list('altNames')?.some(isIt) ? ip : undefined;
  }

  /** It compares names and identifiers, and does not check the signature. */
  checkIssued(issuer: CertificateHandle): boolean {
    const canonical = (name: Name): string => formatName(name).toLowerCase().replace(/ +/g, ' ');
    const authority = this.#list('authorityKeyId') ?? [];
    const agrees = (tag: number, actual: OwnBytes | undefined): boolean => {
      const claimed = authority.find((each) => each.tag === tag);
      return !claimed || !actual || engine.areEqual(claimed.body, actual);
    };
    return (
      canonical(this.#fields.issuer) === canonical(issuer.#fields.subject) &&
      agrees(0x80, issuer.#extension('subjectKeyId')?.body) &&
      agrees(0x82, issuer.#fields.serial) &&
      issuer.#maySignCertificates() &&
      this.#signatureBy(issuer.publicKey()) !== undefined
    );
  }

  verify(key: KeyObjectHandle): boolean {
    const input = this.#signatureBy(key);
    return (
      input !== undefined &&
      signMessage(input, this.#fields.signed, this.#fields.signature) === true
    );
  }

  toLegacy(): object {
    const { subject, issuer, publicKey } = this.#fields;
    const [kind, first, exponent] = partsOf(keyIn(this.publicKey()).der);
    const access = this.#access()?.map((line) => /^([^:]*):(.*)$/.exec(line)?.slice(1) ?? []);
    const unquoted = access?.map((pair) =>
      pair.map((text) => (text.startsWith('"') ? (JSON.parse(text) as string) : text)),
    );
    const size = CURVE_SIZES.get(kind);
    const fields = {
      subject: grouped(subject.flat(), false),
      issuer: grouped(issuer.flat(), false),
      subjectaltname: this.subjectAltName(),
      infoAccess: unquoted && grouped(unquoted, true),
      ca: this.checkCA(),
      ...(exponent && {
        modulus: first.toHex().toUpperCase(),
        bits: bitLength(first),
        exponent: `0x${exponent.toHex().toUpperCase().replace(/^0/, '')}`,
        pubkey: toBuffer(publicKey.slice()),
      }),
      ...(size !== undefined && {
        bits: Number(kind.slice(2)),
        pubkey: toBuffer(first),
        asn1Curve: CURVE_NAMES.get(kind),
        nistCurve: kind,
      }),
      valid_from: this.validFrom(),
      valid_to: this.validTo(),
      fingerprint: this.fingerprint(),
      fingerprint256: this.fingerprint256(),
      fingerprint512: this.fingerprint512(),
      ext_key_usage: this.keyUsage(),
      serialNumber: this.serialNumber(),
      raw: this.raw(),
    };
    return Object.fromEntries(Object.entries(fields).filter((entry) => entry[1] !== undefined));
  }

  #extension(name: keyof typeof EXTENSIONS): Element | undefined {
    const der = this.#fields.extensions.get(EXTENSIONS[name]);
    return der && parse(der);
  }

  #list(name: keyof typeof EXTENSIONS): Element[] | undefined {
    const extension = this.#extension(name);
    return extension && childrenOf(extension);
  }

  #access(): string[] | undefined {
    return this.#list('access')?.map((entry) => {
      const [method, place = entry] = childrenOf(entry);
      return `${ACCESS_METHODS.get(oidOf(method)) ?? oidOf(method)} - ${formatGeneralName(place)}`;
    });
  }

  #fingerprint(name: string): string {
    return hash(name, this.#fields.der)
      .toHex()
      .toUpperCase()
      .replace(/..(?=.)/g, '$&:');
  }

  #maySignCertificates(): boolean {
    const usage = this.#extension('keyUsage');
    return !usage || ((bodyOf(usage, TAG.bits)[1] ?? 0) & SIGNS_CERTIFICATES) !== 0;
  }

  /** The alternative names with `tag`, and then the subject's `attribute` if that counts. */
  #names(tag: number, attribute: string, flags: number): string[] {
    const names = (this.#list('altNames') ?? []).filter((each) => each.tag === tag);
    const always = (flags & CHECK_FLAGS.X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT) !== 0;
    const never = (flags & CHECK_FLAGS.X509_CHECK_FLAG_NEVER_CHECK_SUBJECT) !== 0;
    const subject = !never && (always || names.length === 0) ? this.#fields.subject.flat() : [];
    return [
      ...names.map(({ body }) => latin1(body)),
      ...subject.flatMap(([type, value]) => (type === attribute ? [value] : [])),
    ];
  }

  /** Undefined if that type of key cannot have made the signature. */
  #signatureBy(handle: KeyObjectHandle): SignatureInput | undefined {
    const { algorithm } = this.#fields;
    const [key, type] = [keyIn(handle).der, handle.getAsymmetricKeyType()];
    const oid = oidOf(childrenOf(parse(algorithm))[0]);
    const known = SIGNATURES.get(oid);
    if (known) return known[0] === type ? { key, scheme: 'plain', hash: known[1] } : undefined;
    const limits = oid === RSA_PSS ? limitsIn(algorithm) : undefined;
    if (
      limits?.hashAlgorithm.startsWith('sha') !== true ||
      limits.mgf1HashAlgorithm !== limits.hashAlgorithm
    ) {
      throw notSupported(`The signature algorithm ${oid}`);
    }
    const saltSize = Math.min(limits.saltLength, 2 ** 16);
    return type.startsWith('rsa')
      ? { key, scheme: 'pss', hash: limits.hashAlgorithm, saltSize }
      : undefined;
  }
}
