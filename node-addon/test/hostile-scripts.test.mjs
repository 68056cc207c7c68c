// Scripts that use only the public API, and try to crash the engine or outlast their deadline.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { X509Certificate, generateKeyPairSync } from 'node:crypto';
import { it } from 'node:test';
import { EMULATED, onEachBackend, onOneBackend, sized } from './support.mjs';

/** Runs `program` in the tenant. Its first argument gives seeded integers below a limit. */
function runSeeded(tenant, program, ...args) {
  tenant.evalSync(`let seed = 1;
    const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
    const run = (...args) => (${program})(random, ...args)`);
  return tenant.callSync('run', args);
}

function tryPatterns(random, rounds) {
  const words = [...'(){}[]*+?::/\\#@.a1é\ud800%\0 ', 'http', '://', '(?', '\\:', ':a', 'xn--'];
  const keys = 'protocol username hostname port pathname search hash baseURL'.split(' ');
  const text = () => Array.from({ length: random(5) }, () => words[random(words.length)]).join('');
  const fields = () => ({ [keys[random(8)]]: text(), [keys[random(8)]]: text() });
  const any = new globalThis.URLPattern();
  const ways = [
    () => any.exec(fields()),
    () => new globalThis.URLPattern(fields()),
    () => new globalThis.URLPattern(text(), `https://a.test/${text()}`),
  ];
  const outcomes = new Set();
  for (let i = 0; i < rounds; i++) {
    try {
      ways[i % ways.length]();
      outcomes.add('accepted');
    } catch (error) {
      outcomes.add(error.name);
    }
  }
  return [...outcomes].sort();
}

/** Each is the options of a function that reads it, with its `kind`. */
function makeSamples() {
  const passphrase = 'secret';
  const certificate = execFileSync(
    'openssl',
    ['req', '-x509', '-newkey', 'ed25519', '-nodes', '-keyout', '-', '-utf8'].concat(
      ['-subj', '/CN=a.test/O=Ä+OU=c'],
      ['-addext', 'subjectAltName=DNS:*.a.test,IP:2001:db8::1,email:a@a.test,RID:1.2.3'],
      ['-addext', 'extendedKeyUsage=serverAuth'],
      ['-addext', 'authorityInfoAccess=OCSP;URI:http://ocsp.test/'],
    ),
    { encoding: 'utf8', stdio: 'pipe' },
  );
  const samples = [
    { kind: 'certificate', key: certificate },
    { kind: 'certificate', key: new X509Certificate(certificate).raw },
    { kind: 'public', key: certificate },
  ];
  for (const [algorithm, options, own] of [
    ['rsa', { modulusLength: 512 }, 'pkcs1'],
    ['rsa-pss', { modulusLength: 512, hashAlgorithm: 'sha256', saltLength: 8 }, 'pkcs8'],
    ['ec', { namedCurve: 'P-256' }, 'sec1'],
  ]) {
    const { privateKey, publicKey } = generateKeyPairSync(algorithm, options);
    const add = (kind, key, how) => samples.push({ kind, ...how, key: key.export(how) });
    const encrypted = { cipher: 'aes-128-cbc', passphrase };
    add('public', publicKey, { format: 'der', type: 'spki' });
    add('private', privateKey, { format: 'der', type: own });
    add('private', privateKey, { format: 'der', type: 'pkcs8', ...encrypted });
    add('private', privateKey, { format: 'pem', type: own, ...encrypted });
  }
  return samples;
}

/** Counts the samples that are read, and each code of error. */
function readMutants(random, samples, rounds) {
  const crypto = process.getBuiltinModule('crypto');
  const special = [0, 1, 2, 5, 6, 10, 0x2d, 0x30, 0x3a, 0x7f, 0x80, 0x81, 0x84, 0xa0, 0xff];
  const mutate = (bytes) => {
    const at = random(bytes.length);
    const byte = random(2) ? special[random(special.length)] : random(256);
    const changes = [
      () => (bytes[at] = byte),
      () => (bytes[at] ^= 1 << random(8)),
      () => bytes.splice(at, 0, byte),
      () => bytes.splice(at, 1 + random(8)),
      () => bytes.splice(at, 0, ...bytes.slice(at, at + random(64))),
      () => (bytes.length = at + 1),
    ];
    // Most keep the length, and so get past the outermost element.
    changes[random(random(3) ? 2 : changes.length)]();
  };
  const readers = {
    public: (how) => crypto.createPublicKey(how).asymmetricKeyDetails,
    private: (how) => crypto.createPrivateKey(how).asymmetricKeyDetails,
    certificate({ key }) {
      const it = new crypto.X509Certificate(key);
      const checks = [it.checkHost('b.a.test'), it.checkIP('::1'), it.checkEmail('a@a.test')];
      return [checks, it.toLegacyObject(), it.checkIssued(it), it.verify(it.publicKey), `${it}`];
    },
  };
  const counts = {};
  for (let i = 0; i < rounds; i++) {
    const sample = samples[i % samples.length];
    const bytes = [...Buffer.from(sample.key)];
    for (let left = 1 + random(3); left > 0 && bytes.length > 0; left--) mutate(bytes);
    let outcome = 'read';
    try {
      readers[sample.kind]({ ...sample, key: Buffer.from(bytes) });
    } catch (error) {
      outcome =
        error.code ?? `${error} for the ${sample.kind} ${Buffer.from(bytes).toString('hex')}`;
    }
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  }
  return counts;
}

onOneBackend(({ create }) => {
  it('refuses a lone colon as the protocol of a URLPattern', () => {
    const tenant = create();
    assert.equal(tenant.evalSync(`new URLPattern().test({ protocol: '::' })`), false);
    for (const pattern of [{ protocol: '\\:?' }, { protocol: '{\\:}*' }, '{\\:}://a.test']) {
      assert.throws(() => tenant.evalSync(`new URLPattern(${JSON.stringify(pattern)})`), TypeError);
    }
  });

  it('takes or refuses any URLPattern', () => {
    const outcomes = runSeeded(create(), tryPatterns, sized(6000, 600_000));
    assert.deepEqual(outcomes, ['TypeError', 'accepted']);
  });

  it('reads a damaged key or certificate, or throws an error with a code', () => {
    const rounds = EMULATED ? 300 : sized(3000, 100_000);
    const counts = runSeeded(create({ nodeCompat: true }), readMutants, makeSamples(), rounds);
    const { read, ...errors } = counts;
    assert.ok(read > 0 && read < rounds / 2, JSON.stringify(counts));
    for (const code of Object.keys(errors)) assert.match(code, /^ERR_\w+$/);
  });

  it('finds, swaps and converts bytes across the slices that a deadline can come between', () => {
    const program = () => {
      const slice = 256 * 1024;
      const bytes = Buffer.alloc(10 * slice + 8);
      const found = [];
      for (const length of [1, 3, 300, 4 * slice + 2]) {
        for (const at of [slice - 1, slice, 4 * slice - 1, 4 * slice, bytes.length - length]) {
          const needle = Buffer.alloc(length)
            .fill(1, length - 1)
            .fill(2, 0, 1);
          needle.copy(bytes.fill(0), at);
          found.push(
            bytes.indexOf(needle),
            bytes.lastIndexOf(needle),
            bytes.indexOf(needle, at + 1),
          );
          needle[length - 1] = 3;
          found.push(bytes.indexOf(needle));
        }
      }
      const hex = bytes.fill('abcdefg').swap64().toString('hex');
      return [found, hex, bytes.write(`${hex.slice(0, 2 * slice + 6)}zz00`, 'hex')];
    };
    assert.deepEqual(create({ nodeCompat: true }).evalSync(`(${program})()`), program());
  });

  it('collects garbage to make room for the text of a Buffer', () => {
    const program = `const bytes = Buffer.alloc(2e7);
      Array.from({ length: 80 }, () => new Uint8Array(1e6).fill(1)).length;
      bytes.toString('hex').length`;
    assert.equal(create({ nodeCompat: true }).evalSync(program), 4e7);
  });

  it('leaves a long search of a Buffer at the deadline', () => {
    // The whole search takes many times the grace.
    const tenant = create({ nodeCompat: true, memoryMb: 512, graceMs: EMULATED ? 3000 : 200 });
    tenant.evalSync(`const bytes = Buffer.alloc(4e8, 'a'), needle = Buffer.alloc(256, 'a');
      needle[250] = 0`);
    const search = () => tenant.evalSync('for (;;) bytes.indexOf(needle)', { timeoutMs: 20 });
    assert.throws(search, { code: 'ERR_DONKY_TIMEOUT' });
    assert.equal(tenant.evalSync('bytes.indexOf(97)'), 0);
  });
});

onEachBackend(
  ({ create }) => {
    it("goes back to a clone's own time zone when the script's TZ is deleted", () => {
      const source = create({ timeZone: 'Europe/Berlin', nodeCompat: true });
      source.evalSync(`process.env.TZ = 'America/Lima'`);
      const snapshot = source.snapshot();
      const hour = 'delete process.env.TZ; new Date(0).getHours()';
      assert.equal(create({ snapshot }).evalSync(hour), 1);
      assert.equal(create({ snapshot, timeZone: 'Asia/Tokyo' }).evalSync(hour), 9);
    });

    it("runs none of a script's code to give a clone its variables and arguments", () => {
      const source = create({ nodeCompat: { env: { A: '1' }, argv: ['a'] } });
      source.evalSync(`var ran = ''; const { env, argv } = process;
        const trap = (object, key) => Object.defineProperty(object, key,
          { __proto__: null, configurable: true, get() { ran += key }, set(_) { ran += key } });
        trap(env, 'A'); trap(env, 'B'); trap(argv, '1'); trap(argv, 'constructor');
        for (const key of ['2', 'C', 'env', 'get', 'enumerable']) trap(Object.prototype, key);
        ran = ''`);
      const nodeCompat = { env: { B: 'b', C: 'c' }, argv: ['x', 'y'] };
      const clone = create({ snapshot: source.snapshot(), nodeCompat });
      assert.equal(clone.evalSync('ran + env.B + env.C + argv[1] + argv[2]'), 'bcxy');
    });
  },
  ['spaces'],
);
