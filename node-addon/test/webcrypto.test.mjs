// WebCrypto, against the host's. The web-platform-tests cover its checks of arguments.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { assertInteroperable, assertSame, inTenant } from './crypto-support.mjs';
import { assertSealed } from './sealed/support.mjs';
import { onOneBackend } from './support.mjs';

/** Makes a key of each algorithm, and uses it. */
async function make() {
  const { subtle } = crypto;
  const data = new Uint8Array(40).fill(7);
  const rsa = { modulusLength: 1024, publicExponent: Uint8Array.of(1, 0, 1), hash: 'SHA-256' };
  const iv = new Uint8Array(16).fill(255);
  const cases = [
    ...[128, 192, 256].flatMap((length) => [
      [{ name: 'AES-CBC', length }, 'encrypt', { iv }],
      [{ name: 'AES-CTR', length }, 'encrypt', { counter: iv, length: 3 }],
      [{ name: 'AES-GCM', length }, 'encrypt', { iv, additionalData: data, tagLength: 96 }],
    ]),
    [{ name: 'RSA-OAEP', ...rsa }, 'encrypt', { label: iv }],
    [{ name: 'HMAC', hash: 'SHA-384' }, 'sign'],
    [{ name: 'RSASSA-PKCS1-v1_5', ...rsa }, 'sign'],
    [{ name: 'RSA-PSS', ...rsa }, 'sign', { saltLength: 20 }],
    [{ name: 'Ed25519' }, 'sign'],
    [{ name: 'X25519' }, 'deriveBits'],
    ...['P-256', 'P-384', 'P-521'].flatMap((namedCurve) => [
      [{ name: 'ECDSA', namedCurve }, 'sign', { hash: 'SHA-512' }],
      [{ name: 'ECDH', namedCurve }, 'deriveBits'],
    ]),
  ];
  const made = [];
  for (const [algorithm, usage, extra] of cases) {
    const usages = { sign: ['sign', 'verify'], encrypt: ['encrypt', 'decrypt'] }[usage] ?? [usage];
    const generated = await subtle.generateKey(algorithm, true, usages);
    const { privateKey = generated, publicKey = generated } = generated;
    const params = { name: algorithm.name, ...extra };
    const output =
      usage === 'deriveBits'
        ? await subtle.deriveBits({ ...params, public: publicKey }, privateKey, 256)
        : await subtle[usage](params, usage === 'sign' ? privateKey : publicKey, data);
    const forms = async (key, formats) => {
      const exported = await Promise.all(formats.map((format) => subtle.exportKey(format, key)));
      for (const each of exported) if (each.crv === 'Ed25519') delete each.alg;
      return formats.map((format, i) => [format, exported[i], [...key.usages]]);
    };
    const secret = privateKey === publicKey;
    const raw = algorithm.name.startsWith('RSA') ? [] : ['raw'];
    const privates = await forms(privateKey, secret ? ['raw', 'jwk'] : ['pkcs8', 'jwk']);
    const publics = secret ? privates : await forms(publicKey, ['spki', 'jwk', ...raw]);
    made.push({ algorithm, usage, params, data, output, privates, publics });
  }
  return made;
}

async function check(_, failure, made) {
  const { subtle } = crypto;
  const hex = (bytes) => new Uint8Array(bytes).toString();
  const results = [];
  for (const { algorithm, usage, params, data, output, privates, publics } of made) {
    const load = async (forms) => {
      const keys = [];
      for (const [format, bytes, usages] of forms) {
        const key = await subtle.importKey(format, bytes, algorithm, true, usages);
        const jwk = await subtle.exportKey('jwk', key);
        // Versions of Node differ in this.
        if (algorithm.name === 'Ed25519') delete jwk.alg;
        const again = format !== 'jwk' && hex(await subtle.exportKey(format, key));
        results.push([key.type, key.algorithm, key.usages, jwk, again]);
        keys.push(key);
      }
      return keys;
    };
    const [privateKeys, publicKeys] = [await load(privates), await load(publics)];
    const damaged = new Uint8Array(output.slice(0));
    damaged[3] ^= 1;
    for (const [i, publicKey] of publicKeys.entries()) {
      const privateKey = privateKeys[i % 2];
      if (usage === 'sign') {
        const verify = (signature) => subtle.verify(params, publicKey, signature, data);
        if (!(await verify(output)) || (await verify(damaged))) throw new Error(algorithm.name);
      } else if (usage === 'encrypt') {
        const decrypt = (bytes) => subtle.decrypt(params, privateKey, bytes);
        if (hex(await decrypt(output)) !== hex(data)) throw new Error(algorithm.name);
        if (/GCM|OAEP/.test(algorithm.name)) results.push(await failure(() => decrypt(damaged)));
      } else {
        const bits = await subtle.deriveBits({ ...params, public: publicKey }, privateKey, 256);
        if (hex(bits) !== hex(output)) throw new Error(algorithm.name);
      }
    }
  }
  return results;
}

onOneBackend(({ create }) => {
  const tenant = () => create({ nodeCompat: true });

  it("takes Node's keys, signatures and ciphertexts, and Node takes its own", () =>
    assertInteroperable(tenant(), make, check));

  it('derives, digests and wraps as Node does', () =>
    assertSame(tenant(), async (_, failure) => {
      const { subtle } = crypto;
      const bytes = (size) => Uint8Array.from({ length: size }, (_, i) => i * 7);
      const results = [];
      for (const hash of ['SHA-1', 'SHA-256', 'SHA-384', 'SHA-512']) {
        results.push(await subtle.digest(hash, bytes(200001).subarray(1)));
        for (const name of ['HKDF', 'PBKDF2']) {
          const base = await subtle.importKey('raw', bytes(9), name, false, ['deriveKey']);
          const params = { name, hash, salt: bytes(5), info: bytes(3), iterations: 3 };
          const derive = (algorithm, usages) =>
            subtle.deriveKey(params, base, algorithm, true, usages);
          const hmac = await derive({ name: 'HMAC', hash }, ['sign']);
          const kw = await derive({ name: 'AES-KW', length: 192 }, ['wrapKey', 'unwrapKey']);
          const wrapped = await subtle.wrapKey('raw', hmac, kw, 'AES-KW');
          const unwrap = (format, data) =>
            subtle.unwrapKey(format, data, kw, 'AES-KW', hmac.algorithm, true, ['sign']);
          const copy = await unwrap('jwk', await subtle.wrapKey('jwk', hmac, kw, 'AES-KW'));
          results.push(wrapped, await subtle.exportKey('raw', copy));
          results.push(await failure(() => unwrap('raw', wrapped.slice(8))));
        }
      }
      return results;
    }));

  it('keeps a key as it was, whatever a script does to what it shows', async () => {
    const got = await inTenant(tenant(), async (_, failure) => {
      const { subtle } = crypto;
      const secret = new Uint8Array(8);
      const key = await subtle.importKey('raw', secret, { name: 'HMAC', hash: 'SHA-1' }, true, [
        'sign',
      ]);
      const sign = async (with_) =>
        new Uint8Array(await subtle.sign('HMAC', with_, secret.slice(0, 0))).toHex();
      const before = await sign(key);
      secret.fill(1);
      new Uint8Array(await subtle.exportKey('raw', key)).fill(2);
      key.algorithm.hash.name = 'SHA-256';
      key.usages.push('verify');
      const copy = structuredClone(key);
      const refusal = await failure(() => subtle.verify('HMAC', key, secret, secret));
      return [(await sign(key)) === before, (await sign(copy)) === before, copy.usages, refusal];
    });
    assert.deepEqual(got, [true, true, ['sign'], 'InvalidAccessError']);
  });

  it('refuses an RSA modulus that it would have to round', async () => {
    const generate = `crypto.subtle.generateKey({ name: 'RSA-PSS', modulusLength: 1000, hash: 'SHA-1',
      publicExponent: Uint8Array.of(3) }, false, ['sign'])`;
    await assert.rejects(create().eval(generate), {
      name: 'OperationError',
      message: /multiple of 128/,
    });
  });

  it('is sealed', async () => {
    const text = await assertSealed(create, ['crypto', 'subtle'], sealedUse());
    assert.equal(text, 'true true true true true true 16 32 32 DataError SyntaxError 36 40');
  });
});

/** The script itself may touch no built-in once they are replaced, so it takes them first. */
function sealedUse() {
  return `(${() => {
    const { apply, defineProperty: define, getOwnPropertyDescriptor: describe } = Reflect;
    const [Bytes, Done, { then }, { values }] = [
      Uint8Array,
      Promise,
      Promise.prototype,
      Array.prototype,
    ];
    const size = describe(ArrayBuffer.prototype, 'byteLength').get;
    const web = crypto;
    const { subtle, getRandomValues, randomUUID } = web;
    const methods = { __proto__: null };
    for (const name in subtle) methods[name] = subtle[name];
    const errorName = describe(DOMException.prototype, 'name').get;
    const keyAlgorithm = describe(CryptoKey.prototype, 'algorithm').get;
    const bare = (members) => ({ __proto__: null, ...members });
    const next = values.call([]).next;
    const list = (...items) => ({
      __proto__: null,
      [ITERATOR]: () => {
        const inner = apply(values, items, []);
        return { __proto__: null, next: () => apply(next, inner, []) };
      },
    });
    const ITERATOR = Symbol.iterator;
    const [data, iv, exponent] = [new Bytes(40), new Bytes(16), Bytes.of(1, 0, 1)];
    const rsa = { modulusLength: 1024, publicExponent: exponent, hash: 'SHA-256', saltLength: 8 };

    function* steps() {
      let text = '';
      const call = (name, ...args) => apply(methods[name], subtle, args);
      const signers = list(
        { name: 'RSA-PSS', ...rsa },
        { name: 'RSASSA-PKCS1-v1_5', ...rsa },
        { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-1' },
        { name: 'Ed25519' },
      );
      for (const each of signers) {
        const algorithm = bare(each);
        const pair = yield call('generateKey', algorithm, true, list('sign', 'verify'));
        const jwk = yield call('exportKey', 'jwk', pair.privateKey);
        const key = yield call(
          'importKey',
          'jwk',
          bare({ ...jwk, key_ops: undefined }),
          algorithm,
          false,
          list('sign'),
        );
        const spki = yield call('exportKey', 'spki', pair.publicKey);
        const other = yield call('importKey', 'spki', spki, algorithm, true, list('verify'));
        text += `${yield call('verify', algorithm, other, yield call('sign', algorithm, key, data), data)} `;
      }
      const hmac = bare({ name: 'HMAC', hash: 'SHA-256' });
      const secret = yield call('generateKey', hmac, true, list('sign', 'verify'));
      for (const each of list({ name: 'AES-GCM', iv }, { name: 'AES-CTR', counter: iv })) {
        const algorithm = bare({ ...each, length: 128 });
        const key = yield call('generateKey', algorithm, false, list('wrapKey', 'unwrapKey'));
        const wrapped = yield call('wrapKey', 'jwk', secret, key, algorithm);
        const copy = yield call(
          'unwrapKey',
          'jwk',
          wrapped,
          key,
          algorithm,
          hmac,
          false,
          list('sign'),
        );
        text += `${yield call('verify', hmac, secret, yield call('sign', hmac, copy, data), data)} `;
      }
      const pair = yield call('generateKey', 'X25519', false, list('deriveKey'));
      const agreement = bare({ name: 'X25519', public: pair.publicKey });
      const base = yield call(
        'deriveKey',
        agreement,
        pair.privateKey,
        'HKDF',
        false,
        list('deriveBits'),
      );
      const hkdf = bare({ name: 'HKDF', hash: 'SHA-1', salt: iv, info: iv });
      text += `${apply(size, yield call('deriveBits', hkdf, base, 128), [])} `;
      text += `${apply(size, yield call('digest', 'SHA-256', data), [])} `;
      text += `${apply(keyAlgorithm, secret, []).length / 16} `;
      text += `${yield call('importKey', 'spki', data, 'Ed25519', true, list())} `;
      text += `${yield call('generateKey', hmac, true, list())} `;
      text += `${apply(randomUUID, web, []).length} `;
      return text + (apply(getRandomValues, web, [data]) === data ? 40 : 0);
    }

    const resume = steps().next;
    return () =>
      new Done((resolve, reject) => {
        const running = steps();
        const step = (result) => {
          try {
            const { done, value } = apply(resume, running, [result]);
            if (done) return resolve(value);
            define(value, 'constructor', bare({ value: undefined }));
            apply(then, value, [step, (error) => step(apply(errorName, error, []))]);
          } catch (error) {
            reject(error);
          }
        };
        step();
      });
  }})()`;
}
