// Cryptography under a tenant's rules: fresh randomness, deadlines, memory and hostile arguments.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { ENGINE } from '../../dist/tenant/tenant.js';
import { fuzz } from './crypto-fuzz.mjs';
import {
  EMULATED,
  OUT,
  assertFails,
  assertRejects,
  onEachBackend,
  onOneBackend,
  sized,
} from './support.mjs';

const NODE = 'var node = process.getBuiltinModule("crypto");';

/** Runs in a tenant. It makes the keys, and returns a function that uses every source of chance. */
async function prepareDraws(node) {
  const { subtle } = crypto;
  const hex = (bytes) => new Uint8Array(bytes).toHex();
  const data = new Uint8Array(8);
  const rsa = { modulusLength: 1024, publicExponent: Uint8Array.of(1, 0, 1), hash: 'SHA-256' };
  const ecdsa = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const pss = { name: 'RSA-PSS', ...rsa, saltLength: 32 };
  const oaep = { name: 'RSA-OAEP', ...rsa };
  const generate = (algorithm, usage) => subtle.generateKey(algorithm, true, [usage].flat());
  const [ecKeys, pssKeys] = [await generate(ecdsa, 'sign'), await generate(pss, 'sign')];
  const oaepKeys = await generate(oaep, ['encrypt', 'decrypt']);
  const fresh = async (algorithm, usage) => {
    const made = await generate(algorithm, usage);
    const { d, k } = await subtle.exportKey('jwk', made.privateKey ?? made);
    return d ?? k;
  };
  const { privateKey, publicKey } = node.generateKeyPairSync('rsa', { modulusLength: 1024 });
  const locked = { type: 'pkcs8', format: 'pem', cipher: 'aes-128-cbc', passphrase: 'a' };
  return async () => [
    // The first, as it would be the most exposed to a generator that was saved.
    hex(await subtle.sign(ecdsa, ecKeys.privateKey, data)),
    hex(await subtle.sign(pss, pssKeys.privateKey, data)),
    hex(await subtle.encrypt(oaep, oaepKeys.publicKey, data)),
    await fresh({ ...pss, modulusLength: 512 }, 'sign'),
    await fresh(ecdsa, 'sign'),
    await fresh('Ed25519', 'sign'),
    await fresh('X25519', 'deriveBits'),
    await fresh({ name: 'AES-GCM', length: 128 }, 'encrypt'),
    await fresh({ name: 'HMAC', hash: 'SHA-512' }, 'sign'),
    hex(crypto.getRandomValues(new Uint8Array(16))),
    hex(crypto.getRandomValues(new Uint8Array(100))),
    crypto.randomUUID(),
    node.randomUUID(),
    node.randomInt(2 ** 48 - 1),
    await new Promise((resolve) => node.randomInt(2 ** 48 - 1, (_, number) => resolve(number))),
    node.randomBytes(16).toString('hex'),
    await new Promise((resolve) => node.randomBytes(64, (_, bytes) => resolve(hex(bytes)))),
    hex(node.randomFillSync(new Uint8Array(200000)).subarray(-16)),
    node.generateKeySync('aes', { length: 128 }).export().toString('hex'),
    node.generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' }).d,
    node.generatePrimeSync(96, { bigint: true }),
    node.generatePrimeSync(96, { bigint: true, safe: true }),
    node.createECDH('secp384r1').generateKeys('hex'),
    node.getDiffieHellman('modp5').generateKeys('hex'),
    hex(node.publicEncrypt({ key: publicKey, padding: node.constants.RSA_PKCS1_PADDING }, data)),
    hex(node.sign('sha256', data, { key: privateKey, padding: 6 })),
    privateKey.export(locked),
  ];
}

/** It has drawn once already, so that every cache and generator is in use. */
async function drawer(create) {
  const tenant = create({ nodeCompat: true });
  await tenant.eval(`${NODE} (${prepareDraws})(node).then((draw) => (globalThis.draw = draw)())`);
  return tenant;
}

function assertAllDiffer(rounds) {
  rounds[0].forEach((_, i) => {
    assert.equal(new Set(rounds.map((round) => round[i])).size, rounds.length, `draw ${i}`);
  });
}

onEachBackend(({ create }) => {
  it('repeats nothing random after a reset', async () => {
    const tenant = await drawer(create);
    tenant.checkpoint();
    const rounds = [];
    for (let i = 0; i < 3; i++) {
      rounds.push(await tenant.call('draw'));
      tenant.reset();
    }
    assertAllDiffer(rounds);
  });

  it('starts BoringSSL with no system call that is denied', () => {
    const tenant = create({ nodeCompat: true });
    tenant.evalSync(`${NODE} 0`);
    const { deniedSystemCalls } = tenant.stats();
    tenant.evalSync(`node.hash('sha256', node.randomBytes(100));
      node.createCipheriv('aes-128-gcm', new Uint8Array(16), new Uint8Array(12)).final();
      node.sign('sha1', new Uint8Array(1), node.generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey)`);
    assert.equal(tenant.stats().deniedSystemCalls, deniedSystemCalls);
  });

  it('leaves long work at the deadline, and goes on with nothing lost', async () => {
    const tenant = create({ nodeCompat: true, memoryMb: 256 });
    tenant.evalSync(`${NODE}
      var big = new Uint8Array(${EMULATED ? 16 : 64} << 20), key = new Uint8Array(24);
      var rsa = node.generateKeyPairSync('rsa', { modulusLength: 1024 }).privateKey;
      var ed = node.generateKeyPairSync('ed25519').privateKey;
      var sign = () => node.sign('sha256', key, rsa).toString('hex');
      var cipher = node.createCipheriv('aes-192-ctr', key, new Uint8Array(16)); 0`);
    const signature = tenant.evalSync('sign()');
    // The first kinds would outlast the grace period. The last show only that a stop does no harm.
    for (const work of [
      'node.pbkdf2Sync("a", "b", 2 ** 31 - 1, 1024, "sha512")',
      // The tenant has no room for the memory of all these.
      ...Array(4).fill('node.scryptSync("a", "b", 8, { N: 2 ** 16, p: 1024, maxmem: 2 ** 30 })'),
      'node.generateKeyPairSync("rsa", { modulusLength: 16384 })',
      'node.generatePrimeSync(16384)',
      'node.generatePrimeSync(16384, { safe: true })',
      'node.generatePrimeSync(128, { add: 4n, rem: 2n })',
      'node.checkPrimeSync(2n ** 11213n - 1n, { checks: 2 ** 30 })',
      'node.hash("sha3-512", big)',
      'node.randomFillSync(big)',
      'node.sign(null, big, ed)',
      'node.createCipheriv("des-ede3", key, null).update(big)',
    ]) {
      const run = () => tenant.evalSync(`for (;;) ${work}`, { timeoutMs: 20 });
      assertFails(run, 'ERR_DONKY_TIMEOUT');
      assert.equal(tenant.evalSync('sign()'), signature, work);
    }
    const derive = `crypto.subtle.importKey('raw', key, 'PBKDF2', false, ['deriveBits']).then((key) =>
      crypto.subtle.deriveBits({ name: 'PBKDF2', hash: 'SHA-1', salt: big.subarray(0, 8),
        iterations: 2 ** 32 - 1 }, key, 8192))`;
    await assertRejects(tenant.eval(derive, { timeoutMs: 20 }), 'ERR_DONKY_TIMEOUT');
    assert.equal(tenant.evalSync('cipher.update(key).toString("hex", 0, 4)'), 'aae06992');
  });
});

onEachBackend(
  ({ create }) => {
    it('repeats nothing random in clones', async () => {
      const base = await drawer(create);
      const snapshot = base.snapshot();
      const tenants = [base, create({ snapshot }), create({ snapshot })];
      assertAllDiffer(await Promise.all(tenants.map((tenant) => tenant.call('draw'))));
      snapshot.dispose();
    });
  },
  ['spaces'],
);

onOneBackend(({ create }) => {
  it('counts its memory against the limit', () => {
    const tenant = create({ nodeCompat: true, memoryMb: 32 });
    const scrypt = (N) => `node.scryptSync('a', 'b', 8, { N: ${N}, maxmem: 2 ** 40 }).length`;
    tenant.evalSync(`${NODE} 0`);
    assert.throws(() => tenant.evalSync(scrypt(2 ** 15)), { message: /more memory than the/ });
    assert.equal(tenant.evalSync(scrypt(2 ** 12)), 8);
    // Together these are several times the limit.
    tenant.evalSync(`var key = new Uint8Array(16), iv = new Uint8Array(2000);
      for (let i = 0; i < ${EMULATED ? 1000 : 40000}; i++) {
        node.createCipheriv('aes-128-gcm', key, iv), node.createHmac('sha1', key);
      } 0`);
    const hoard = `for (const all = [], iv = new Uint8Array(2 ** 14); ; ) {
      all.push(node.createCipheriv('aes-128-gcm', key, iv));
    }`;
    assertFails(() => tenant.evalSync(hoard), 'ERR_DONKY_MEMORY_LIMIT');
  });

  it('refuses a parameter that is too long to stop in', async () => {
    const tenant = create({ nodeCompat: true });
    tenant.evalSync(`${NODE} var long = new Uint8Array(2 ** 20 + 1)`);
    const message = /over 1 MiB/;
    assert.throws(() => tenant.evalSync('node.pbkdf2Sync("a", long, 1, 1, "sha1")'), { message });
    const raw = 'crypto.subtle.importKey("raw", long, "HKDF", false, ["deriveBits"])';
    await assert.rejects(tenant.eval(raw), { name: 'OperationError', message });
    assert.equal(tenant.evalSync('node.pbkdf2Sync("a", long.subarray(1), 1, 1, "sha1").length'), 1);
  });

  it('survives arguments of the right types that hold anything', () => {
    const tenant = create({ [ENGINE]: join(OUT, 'donky-unsealed-engine'), console: false });
    const successes = tenant.evalSync(`(${fuzz})(engine, ${sized(EMULATED ? 100 : 600, 20000)})`);
    // Otherwise it would try only the first checks.
    for (const [name, count] of Object.entries(successes)) assert.ok(count > 0 || EMULATED, name);
  });
});
