// `node:crypto`: Node's own lib/crypto.js, over this binding in place of Node's C++.
import { PADDING } from './crypto/natives';
import {
  type Internal,
  JOB_MODES,
  type Source,
  nodeError,
  notSupported,
  useLibrary,
} from './node-crypto/binding';
import { cipherBinding } from './node-crypto/ciphers';
import { DH_CHECKS, POINT_FORMS, exchangeBinding } from './node-crypto/exchange';
import { generationBinding } from './node-crypto/generation';
import { hashBinding } from './node-crypto/hashes';
import { CHECK_FLAGS } from './node-crypto/host-names';
import { KEY_ENCODINGS, KEY_FORMATS } from './node-crypto/key-encodings';
import { KEY_TYPES, KeyObjectHandle, keyIn, secretOf } from './node-crypto/keys';
import { joinPss } from './node-crypto/pss';
import { uncachedRandom } from './node-crypto/random';
import { SALT_AUTO, SALT_OF_DIGEST, signatureBinding } from './node-crypto/signatures';
import { CertificateHandle } from './node-crypto/x509';

type Class = new (...args: unknown[]) => object;
type KeyClasses = [base: Class, secret: Class, publicKey: Class, privateKey: Class];
type Library = Record<'KeyObject' | 'X509Certificate', Class>;

export const constants = {
  __proto__: null,
  ...DH_CHECKS,
  RSA_PKCS1_PADDING: PADDING.pkcs1,
  RSA_NO_PADDING: PADDING.none,
  RSA_PKCS1_OAEP_PADDING: PADDING.oaep,
  RSA_X931_PADDING: 5,
  RSA_PKCS1_PSS_PADDING: PADDING.pss,
  RSA_PSS_SALTLEN_DIGEST: SALT_OF_DIGEST,
  RSA_PSS_SALTLEN_MAX_SIGN: SALT_AUTO,
  RSA_PSS_SALTLEN_AUTO: SALT_AUTO,
  ...POINT_FORMS,
};

/** The symbols under which Node's lib keeps a handle, and the KeyObject of a CryptoKey. */
const symbolsOf = (internal: Internal) =>
  internal('internal/crypto/util') as Record<'kHandle' | 'kKeyObject', symbol>;

const handleOf = (internal: Internal, object: object): unknown =>
  (object as Record<symbol, unknown>)[symbolsOf(internal).kHandle];

/** Lets Node's lib take the runtime's CryptoKey wherever it takes its own. */
function adoptCryptoKeys(internal: Internal, [, Secret, Public, Private]: KeyClasses): void {
  const made = new WeakMap<object, object>();
  Object.defineProperty(
    engine.use('crypto', 'CryptoKey').prototype,
    symbolsOf(internal).kKeyObject,
    {
      get(this: object) {
        const state = engine.use('crypto', 'stateOfCryptoKey')(this);
        if (state && !made.has(this)) {
          const { type, bytes } = state;
          const isPrivate = type === 'private';
          const handle = new KeyObjectHandle(type === 'secret' ? bytes : { isPrivate, der: bytes });
          made.set(this, new (type === 'secret' ? Secret : isPrivate ? Private : Public)(handle));
        }
        return made.get(this);
      },
    },
  );
}

const refuseSpkac = (): never => {
  throw notSupported('SPKAC');
};

export const makeBinding = (internal: Internal): object => {
  useLibrary(internal);
  return {
    __proto__: null,
    ...JOB_MODES,
    ...KEY_TYPES,
    ...KEY_FORMATS,
    ...KEY_ENCODINGS,
    ...CHECK_FLAGS,
    ...hashBinding((key) => handleOf(internal, key) as KeyObjectHandle),
    ...cipherBinding,
    ...generationBinding,
    ...signatureBinding,
    ...exchangeBinding,
    KeyObjectHandle,
    parseX509: (source: Source) => new CertificateHandle(source),
    certExportChallenge: refuseSpkac,
    certExportPublicKey: refuseSpkac,
    certVerifySpkac: refuseSpkac,
    getFipsCrypto: () => 0,
    secureHeapUsed: () => undefined,

    createNativeKeyObjectClass(define: (base: Class) => KeyClasses): KeyClasses {
      // eslint-disable-next-line @typescript-eslint/no-extraneous-class -- Node's has the handle
      const classes = define(class {});
      adoptCryptoKeys(internal, classes);
      // A copy then refuses a KeyObject, which it would otherwise empty.
      engine.share(classes);
      return classes;
    },
  };
};

function addMembers(type: Class, members: object): void {
  for (const [name, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(members))) {
    Object.defineProperty(type.prototype, name, { ...descriptor, enumerable: false });
  }
}

/** What later versions of Node have added, and one method that would load Node's TLS. */
function addLaterMembers(internal: Internal, { KeyObject, X509Certificate }: Library): void {
  const certificateOf = (object: object) => handleOf(internal, object) as CertificateHandle;
  addMembers(X509Certificate, {
    get validFromDate() {
      return new Date(certificateOf(this).validFrom());
    },
    get validToDate() {
      return new Date(certificateOf(this).validTo());
    },
    toLegacyObject() {
      return certificateOf(this).toLegacy();
    },
  });
  addMembers(KeyObject, {
    toCryptoKey(this: { type: string }, ...rest: unknown[]) {
      const handle = handleOf(internal, this) as KeyObjectHandle;
      const key = this.type === 'secret' ? undefined : keyIn(handle);
      const der = key?.pss ? joinPss(key.der, key.pss) : key?.der;
      const data = key ? [key.isPrivate ? 'pkcs8' : 'spki', der] : ['raw', secretOf(handle)];
      return engine.use('subtle', 'perform')('importKey', [...data, ...rest]);
    },
  });
}

function setFips(wanted: unknown): void {
  if (wanted) throw nodeError('ERR_CRYPTO_FIPS_UNAVAILABLE', 'A tenant has no FIPS mode.');
}

export const makeModule = (internal: Internal): object => {
  const library = internal('crypto') as Library;
  addLaterMembers(internal, library);
  const webcrypto = engine.use('crypto', 'crypto');
  const replaced = {
    ...uncachedRandom(internal),
    setFips,
    webcrypto,
    subtle: webcrypto.subtle,
    getRandomValues: (array: unknown) => webcrypto.getRandomValues(array),
  };
  // Node 22 removed these, which derive a key from a password with no salt.
  const removed = ['Cipher', 'Decipher', 'createCipher', 'createDecipher'];
  const module = {};
  for (const name of Object.getOwnPropertyNames(library)) {
    if (removed.includes(name)) continue;
    const holder = Object.hasOwn(replaced, name) ? replaced : library;
    Object.defineProperty(module, name, Object.getOwnPropertyDescriptor(holder, name) ?? {});
  }
  return module;
};
