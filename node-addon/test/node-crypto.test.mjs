// `node:crypto`, against the host's.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import * as host from 'node:crypto';
import { it } from 'node:test';
import { rootCertificates } from 'node:tls';
import { assertInteroperable, assertSame, inTenant } from './crypto-support.mjs';
import { EMULATED, onOneBackend } from './support.mjs';

/** Makes each type of key, writes it in each way, and signs with it. */
function makeKeys(crypto) {
  const pss = { hashAlgorithm: 'sha256', saltLength: 24 };
  return [
    ['rsa', { modulusLength: 1024, publicExponent: 3 }, 'pkcs1'],
    ['rsa-pss', { modulusLength: 1024 }],
    ['rsa-pss', { modulusLength: 1024, ...pss }],
    ...['secp224r1', 'P-256', 'secp384r1', 'secp521r1'].map((namedCurve) => [
      'ec',
      { namedCurve },
      'sec1',
    ]),
    ['ed25519'],
    ['x25519'],
  ].map(([kind, options, own]) => {
    const { privateKey, publicKey } = crypto.generateKeyPairSync(kind, options);
    const passphrase = 'pass phrase';
    const written = (key, how) => ({ ...how, key: key.export(how) });
    const plain = (types) =>
      types.flatMap((type) => ['pem', 'der'].map((format) => ({ type, format })));
    const jwk =
      kind === 'rsa-pss' || options?.namedCurve === 'secp224r1' ? [] : [{ format: 'jwk' }];
    const privates = [
      ...plain(['pkcs8', own ?? 'pkcs8']),
      ...jwk,
      { type: 'pkcs8', format: 'der', cipher: 'aes-256-cbc', passphrase },
      { type: 'pkcs8', format: 'pem', cipher: 'des-ede3-cbc', passphrase },
      { type: own ?? 'pkcs8', format: 'pem', cipher: 'aes-192-cbc', passphrase },
    ].map((how) => written(privateKey, how));
    const publics = [...plain(own === 'pkcs1' ? ['spki', own] : ['spki']), ...jwk].map((how) =>
      written(publicKey, how),
    );
    const ways = {
      rsa: [
        ['sha1'],
        ['RSA-SHA512'],
        ['sha3-256', { padding: 6 }],
        ['sha256', { padding: 6, saltLength: -1 }],
      ],
      'rsa-pss': [['sha256']],
      ec: [['sha256'], ['sha512', { dsaEncoding: 'ieee-p1363' }]],
      ed25519: [[null]],
    };
    const signed = (ways[kind] ?? []).map(([hash, how]) => {
      return [hash, how, crypto.sign(hash, Buffer.from('text'), { key: privateKey, ...how })];
    });
    return { privates, publics, signed };
  });
}

function checkKeys(crypto, _, made) {
  return made.map(({ privates, publics, signed }) => {
    const privateKeys = privates.map((each) => crypto.createPrivateKey(each));
    const publicKeys = [...publics, privates[0]].map((each) => crypto.createPublicKey(each));
    const [[privateKey], [publicKey]] = [privateKeys, publicKeys];
    for (const [hash, how, signature] of signed) {
      const key = { key: publics[0].key, ...how };
      const verify = (text) => crypto.verify(hash, Buffer.from(text), key, signature);
      if (!verify('text') || verify('test'))
        throw new Error(`${hash} ${publicKey.asymmetricKeyType}`);
      if (!hash) continue;
      const again = crypto
        .createSign(hash)
        .update('te')
        .update('xt')
        .sign({ key: privates[0].key, ...how }, 'hex');
      if (!crypto.createVerify(hash).update('text').verify(key, again, 'hex'))
        throw new Error(hash);
    }
    const agrees = /ec|x25519/.test(publicKey.asymmetricKeyType);
    return [
      [publicKey.asymmetricKeyType, privateKey.asymmetricKeyDetails],
      privateKeys.map((key) => [
        key.equals(privateKey),
        key.export({ type: 'pkcs8', format: 'pem' }),
      ]),
      publicKeys.map((key) => [key.equals(publicKey), key.export({ type: 'spki', format: 'pem' })]),
      agrees && crypto.diffieHellman({ privateKey, publicKey }).toString('hex'),
    ];
  });
}

function describeCertificates(crypto, _, { pems, hosts }) {
  const all = pems.map((pem) => new crypto.X509Certificate(pem));
  const fields = `subject issuer subjectAltName infoAccess validFrom validTo fingerprint
    fingerprint256 keyUsage serialNumber ca`.split(/\s+/);
  const options = [{}, { subject: 'always' }, { subject: 'never' }, { wildcards: false }].concat(
    { partialWildcards: false },
    { multiLabelWildcards: true },
    { singleLabelSubdomains: true },
  );
  return all.map((each, i) => {
    const other = all.at(i - 1);
    const { raw, pubkey, ...legacy } = each.toLegacyObject();
    // Versions of Node differ in its case.
    legacy.exponent &&= Number(legacy.exponent);
    return [
      fields.map((name) => each[name]),
      [
        `${new crypto.X509Certificate(raw)}`,
        pubkey?.toString('hex'),
        JSON.parse(JSON.stringify(legacy)),
      ],
      [each, other].map((issuer) => [each.checkIssued(issuer), each.verify(issuer.publicKey)]),
      crypto.createPublicKey(pems[i]).equals(each.publicKey),
      hosts.map((name) => options.map((how) => each.checkHost(name, how))),
      ['ann@EXAMPLE.test', 'Ann@example.test'].map((name) => each.checkEmail(name)),
      ['192.0.2.1', '192.0.2.2', '2001:db8::1', '2001:db8::'].map((ip) => each.checkIP(ip)),
    ];
  });
}

onOneBackend(({ create }) => {
  const tenant = () => create({ nodeCompat: true });

  it('has every hash that it lists, for hashes, HMAC and key derivation', async () => {
    const own = tenant();
    const names = await inTenant(own, (crypto) => crypto.getHashes());
    assert.ok(['md5', 'ripemd160', 'sha3-384', 'RSA-SHA256'].every((name) => names.includes(name)));
    const use = (crypto, _, names) =>
      names.map((name) => {
        const data = Buffer.alloc(70001, 'some text');
        const shake = name.startsWith('shake');
        const hash = crypto.createHash(name, shake ? { outputLength: 300 } : {});
        hash.update('é').update('ff', 'hex').update(new Uint16Array(3));
        if (shake) return hash.update(data).digest('hex');
        return [
          [hash.copy().update(data).digest('base64url'), hash.digest('latin1')],
          [0, 140, 200].map((size) =>
            crypto.createHmac(name, data.subarray(0, size)).update(data).digest('hex'),
          ),
          crypto.pbkdf2Sync('a', 'b', 3, 70, name).toString('hex'),
          crypto.hkdfSync(name, 'a', 'b', 'c', 70),
        ];
      });
    await assertSame(own, use, [...names, 'SHA-256', 'SHA512']);
  });

  it('has every cipher that it lists, and takes data in any pieces', async () => {
    const own = tenant();
    const names = await inTenant(own, (crypto) => crypto.getCiphers());
    assert.ok(
      ['aes-192-gcm', 'chacha20-poly1305', 'des-ede3'].every((name) => names.includes(name)),
    );
    const use = (crypto, _, names) =>
      names.flatMap((name) =>
        [[], [1, 15, 0, 70, 66], [70000]].map((sizes) => {
          const info = crypto.getCipherInfo(name);
          const [key, iv] = [info.keyLength, info.ivLength ?? 0].map((size) =>
            Buffer.alloc(size, 'a key or iv'),
          );
          const tagged = /gcm|poly/.test(name);
          const run = (cipher, pieces) => {
            if (tagged) cipher.setAAD(Buffer.from('ex')).setAAD(Buffer.from('tra'));
            return [...pieces.map((piece) => cipher.update(piece)), cipher.final()];
          };
          const options = tagged ? { authTagLength: 14 } : {};
          const cipher = crypto.createCipheriv(name, key, iv, options);
          const input = (info.mode === 'wrap' ? [24] : sizes).map((size) =>
            Buffer.alloc(size, 'text'),
          );
          const output = run(cipher, input);
          const decipher = crypto.createDecipheriv(name, key, iv, options);
          if (tagged) decipher.setAuthTag(cipher.getAuthTag());
          const back = run(
            decipher,
            output.filter((piece) => piece.length > 0),
          );
          if (!Buffer.concat(back).equals(Buffer.concat(input))) throw new Error(name);
          const sums = output.map((piece) => crypto.createHash('md5').update(piece).digest('hex'));
          return [
            JSON.parse(JSON.stringify(info)),
            sums,
            tagged && cipher.getAuthTag().toString('hex'),
          ];
        }),
      );
    await assertSame(own, use, names);
  });

  it("takes Node's keys and signatures, and Node takes its own", () =>
    assertInteroperable(tenant(), makeKeys, checkKeys));

  it('encrypts with RSA, and agrees on secrets, with Node', () =>
    assertInteroperable(
      tenant(),
      (crypto) => {
        const { privateKey } = crypto.generateKeyPairSync('rsa', { modulusLength: 1024 });
        const key = privateKey.export({ type: 'pkcs1', format: 'pem' });
        const ways = [{}, { oaepHash: 'sha256', oaepLabel: Uint8Array.of(1) }, { padding: 3 }];
        const data = ({ padding }) => Buffer.alloc(padding ? 128 : 9, 'text');
        const [curve, group] = [crypto.createECDH('secp521r1'), crypto.getDiffieHellman('modp5')];
        return {
          key,
          secrets: ways.map((how) => [how, crypto.publicEncrypt({ key, ...how }, data(how))]),
          signed: crypto.privateEncrypt(key, data({})),
          points: [curve.generateKeys('hex', 'compressed'), curve.getPublicKey('hex', 'hybrid')],
          number: group.generateKeys('hex'),
          prime: crypto.generatePrimeSync(128, { bigint: true, safe: true, add: 24n, rem: 23n }),
        };
      },
      (crypto, _, { key, secrets, signed, points, number, prime }) => {
        const curve = crypto.createECDH('secp521r1').setPrivateKey('0123', 'hex');
        const group = crypto.createDiffieHellman(crypto.getDiffieHellman('modp5').getPrime());
        group.setPrivateKey(Buffer.alloc(30, 1));
        if (prime % 24n !== 23n || !crypto.checkPrimeSync(prime / 2n)) throw new Error('unsafe');
        return [
          secrets.map(([how, data]) => `${crypto.privateDecrypt({ key, ...how }, data)}`),
          `${crypto.publicDecrypt(key, signed)}`,
          points.map((point) => curve.computeSecret(point, 'hex', 'hex')),
          [curve.getPublicKey('hex'), curve.getPrivateKey('hex')],
          [group.generateKeys('hex'), group.computeSecret(number, 'hex', 'hex'), group.verifyError],
          [crypto.checkPrimeSync(prime), crypto.checkPrimeSync(561n)],
        ];
      },
    ));

  it('gives other bytes, and no error, for bad PKCS #1 v1.5 padding', async () => {
    const { privateKey } = host.generateKeyPairSync('rsa', { modulusLength: 1024 });
    const how = { key: privateKey.export({ type: 'pkcs1', format: 'pem' }), padding: 1 };
    const good = host.publicEncrypt(how, Buffer.from('text'));
    const bad = [1, 2].map((byte) =>
      host.publicEncrypt({ ...how, padding: 3 }, Buffer.alloc(128, byte)),
    );
    const use = (crypto, _, [how, ...all]) =>
      all.map((data) => crypto.privateDecrypt(how, data).toString('hex'));
    const [text, first, again] = await inTenant(tenant(), use, [how, good, bad[0], bad[0]]);
    assert.deepEqual([text, again], ['74657874', first]);
    // An older OpenSSL lacks this, and Node then refuses the padding.
    if (!/^3\.[01]\./.test(process.versions.openssl))
      await assertSame(tenant(), use, [how, ...bad]);
  });

  it('reads certificates as Node does', () => {
    const names =
      'DNS:*.a.test,DNS:w*.b.test,DNS:*.test,DNS:x.y.c.test,IP:192.0.2.1,IP:2001:db8::1';
    const made = ['rsa:1024', 'ed25519'].map((key) => {
      const args = ['req', '-x509', '-newkey', key, '-nodes', '-keyout', '-', '-utf8'].concat(
        ['-subj', '/CN=cn.test/O=Ä, "b"+OU=c/OU=d'],
        ['-addext', `subjectAltName=${names},email:ann@example.test,URI:https://a.test/`],
        ['-addext', 'extendedKeyUsage=serverAuth'],
        ['-addext', 'authorityInfoAccess=OCSP;URI:http://ocsp.test/'],
      );
      return execFileSync('openssl', args, { encoding: 'utf8', stdio: 'pipe' });
    });
    const hosts = 'x.a.test X.y.a.test a.test www.b.test x.b.test x.test .c.test cn.test *.a.test';
    const pems = [...made, ...rootCertificates.slice(0, EMULATED ? 5 : undefined)];
    return assertSame(tenant(), describeCertificates, { pems, hosts: hosts.split(' ') });
  });

  it('works with streams, callbacks and CryptoKeys', () =>
    assertSame(tenant(), async (crypto) => {
      const order = [];
      const derived = new Promise((resolve) => {
        crypto.scrypt('a', 'b', 20, { N: 64, p: 2 }, (_, key) =>
          resolve([order.push('done'), key.toString('hex')]),
        );
      });
      await Promise.resolve().then(() => order.push('job'));
      const key = await crypto.subtle.importKey(
        'raw',
        Buffer.from('k'),
        { name: 'HMAC', hash: 'SHA-1' },
        true,
        ['sign'],
      );
      const hmac = crypto.createHmac('sha1', crypto.KeyObject.from(key)).setEncoding('hex');
      hmac.end('text');
      const { types } = process.getBuiltinModule('util');
      return [
        [await derived, order, await hmac.toArray()],
        [
          types.isCryptoKey(key),
          types.isKeyObject(key),
          types.isKeyObject(crypto.KeyObject.from(key)),
        ],
        [
          crypto.webcrypto === globalThis.crypto,
          crypto.timingSafeEqual(Buffer.of(1), Buffer.of(2)),
        ],
        [
          crypto.randomInt(5, 6),
          crypto.hash('sha1', 'a'),
          crypto.getRandomValues(new Int8Array(2)).length,
        ],
      ];
    }));

  it("fails with Node's codes", () =>
    assertSame(tenant(), async (crypto, failure) => {
      const [key, iv] = [Buffer.alloc(32), Buffer.alloc(16)];
      const { privateKey } = crypto.generateKeyPairSync('rsa', { modulusLength: 1024 });
      const decrypt = (name, data, tag) => {
        const decipher = crypto.createDecipheriv(
          name,
          key,
          iv.subarray(name.endsWith('cbc') ? 0 : 4),
          { authTagLength: 16 },
        );
        if (tag) decipher.setAuthTag(tag);
        return [decipher.update(data), decipher.final()];
      };
      const locked = privateKey.export({
        type: 'pkcs8',
        format: 'der',
        cipher: 'aes128',
        passphrase: 'a',
      });
      const actions = [
        () => crypto.createHash('none'),
        () => crypto.createCipheriv('none', key, iv),
        () => crypto.createCipheriv('aes-128-cbc', key, iv),
        () => crypto.createCipheriv('aes-256-cbc', key, key),
        () => decrypt('aes-256-cbc', iv),
        () => decrypt('aes-256-cbc', iv.subarray(1)),
        () => decrypt('aes-256-gcm', iv, iv),
        () => decrypt('aes-256-gcm', iv, iv.subarray(4)),
        () => decrypt('aes-256-gcm', iv),
        () => decrypt('chacha20-poly1305', iv, iv),
        () => crypto.createPrivateKey('none'),
        () => crypto.createPrivateKey({ key: locked, format: 'der', type: 'pkcs8' }),
        () =>
          crypto.createPublicKey({
            key: { kty: 'EC', crv: 'P-256', x: 'AA', y: 'AA' },
            format: 'jwk',
          }),
        () => crypto.publicEncrypt(privateKey, Buffer.alloc(100)),
        () => crypto.privateDecrypt(privateKey, Buffer.alloc(128, 1)),
        () => crypto.createECDH('none'),
        () => crypto.createECDH('prime256v1').setPrivateKey(key),
        () => crypto.timingSafeEqual(key, iv),
        () => crypto.pbkdf2Sync('a', 'b', 1, 1, 'none'),
        () => crypto.scryptSync('a', 'b', 1, { N: 2 ** 20 }),
        () => crypto.randomInt(2, 2),
        () => crypto.randomInt(0.5),
        () => crypto.randomInt(2 ** 48),
        () => crypto.randomUUID(1),
      ];
      return Promise.all(actions.map(failure));
    }));

  it('turns a KeyObject into a CryptoKey, and copies neither to the host', () => {
    const own = tenant();
    own.evalSync(`var { publicKey } = process.getBuiltinModule('crypto').generateKeyPairSync('ed25519');
      var key = publicKey.toCryptoKey('Ed25519', true, ['verify']); 0`);
    assert.deepEqual(own.evalSync('[key.type, key.algorithm]'), ['public', { name: 'Ed25519' }]);
    for (const source of ['key', 'publicKey', 'structuredClone(publicKey)']) {
      assert.throws(() => own.evalSync(source), { name: 'DataCloneError' }, source);
    }
  });

  it('says what it lacks', () => {
    const own = tenant();
    for (const [call, message] of [
      ['generateKeyPairSync("ed448")', /Ed448 is not supported/],
      ['generateKeyPairSync("dsa", { modulusLength: 2048 })', /DSA is not supported/],
      ['createECDH("secp256k1")', /a tenant has secp224r1/],
      ['Certificate.verifySpkac("a")', /SPKAC is not supported/],
      ['setFips(true)', /no FIPS mode/],
    ]) {
      assert.throws(() => own.evalSync(`process.getBuiltinModule('crypto').${call}`), { message });
    }
  });
});
