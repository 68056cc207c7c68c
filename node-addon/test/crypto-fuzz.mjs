// Calls the cryptographic natives with seeded arguments, which have the right types and little else.

/** Runs in a tenant. Returns how many calls of each native succeeded. */
export function fuzz(engine, rounds) {
  let seed = 14;
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const oneOf =
    (...values) =>
    () =>
      values[below(values.length)];
  const filled = (size) => new Uint8Array(size).map(() => below(256));
  const size = oneOf(0, 1, 8, 12, 12, 16, 16, 16, 24, 32, 32, 32, 33, 64, 65, 128, 300);
  const bytes = () => {
    const odd = below(24);
    if (odd > 2) return filled(size());
    if (odd === 2) return new Uint8Array(new SharedArrayBuffer(size()));
    const view = new Uint8Array(new ArrayBuffer(32, { maxByteLength: 64 }), 8, 16);
    if (odd === 0) view.buffer.transfer();
    else view.buffer.resize(4);
    return view;
  };
  const kinds = ['rsa', 'P-224', 'P-256', 'P-384', 'P-521', 'Ed25519', 'X25519'];
  const keys = kinds.map((kind) => engine.generateKey(kind, 1024, Uint8Array.of(3)));
  const encodings = ['spki', 'pkcs1', 'pkcs1-public', 'sec1'];
  const forms = keys.flatMap((key) => encodings.map((each) => engine.writeKey(each, key)));
  const anyKey = oneOf(keys[0], keys[0], ...keys, ...keys, ...forms.filter((form) => form.buffer));
  const key = () => {
    const der = anyKey().slice();
    if (below(3) === 0) der[below(below(2) ? 40 : der.length)] = below(256);
    return below(12) === 0 ? der.subarray(0, below(der.length)) : der;
  };
  const maybe = (make) => () => (below(2) ? make() : undefined);
  const flag = oneOf(true, false);
  const number = oneOf(0, 1, 1, 2, 3, 4, 4, 8, 16, -1, -2, -(2 ** 31));
  const hash = oneOf('md5', 'sha256', 'sha256', 'sha512', 'ripemd160', 'sha3-224', 'shake128', '');
  const cipher = oneOf(
    'aes-128-cbc',
    'aes-256-gcm',
    'aes-192-ctr',
    'des-ede3-cbc',
    'chacha20-poly1305',
  );
  const states = [engine.newHash('sha1'), engine.newHash('shake256')];
  const newCipher = oneOf(
    ['aes-128-cbc', 16, 16],
    ['aes-128-gcm', 16, 1],
    ['chacha20-poly1305', 32, 12],
  );
  const state = () => {
    const [name, keySize, ivSize] = newCipher();
    if (below(4) === 0)
      states.push(engine.newCipher(name, filled(keySize), filled(ivSize), flag()));
    if (below(8) === 0)
      states.push(engine.newHash('sha3-256', bytes().length ? filled(200) : undefined));
    return states.at(-1 - below(2));
  };
  const operation = oneOf('publicEncrypt', 'privateDecrypt', 'privateEncrypt', 'publicDecrypt');
  const natives = {
    fillRandom: [bytes],
    areEqual: [bytes, bytes],
    hash: [hash, maybe(bytes), bytes, bytes],
    newHash: [hash, maybe(bytes)],
    copyHash: [state],
    updateHash: [state, bytes],
    finishHash: [state, bytes],
    hkdf: [hash, bytes, bytes, bytes, bytes],
    pbkdf2: [hash, bytes, bytes, number, bytes],
    scrypt: [bytes, bytes, oneOf(0, 2, 3, 16, 2 ** 31), oneOf(0, 1, 2, 2 ** 32 - 1), number, bytes],
    newCipher: [cipher, bytes, bytes, flag],
    updateCipher: [state, flag, bytes, maybe(bytes)],
    finishCipher: [state, flag, bytes, bytes],
    wrapKey: [bytes, oneOf(filled(8), filled(7)), flag, bytes],
    readKey: [oneOf('pkcs8', ...encodings), key],
    writeKey: [oneOf(...encodings), key],
    keyParts: [key],
    keyFromParts: [oneOf(...kinds), flag, ...Array(8).fill(bytes)],
    generateKey: [oneOf(...kinds), oneOf(0, 128, 513, 2 ** 31), bytes],
    sign: [key, oneOf('plain', 'pss', 'p1363'), maybe(hash), number, bytes, maybe(bytes)],
    applyRsa: [key, operation, number, hash, bytes, bytes],
    agree: [key, key],
    isPrime: [bytes, number],
    generatePrime: [number],
    groupPrime: [oneOf('modp5', '')],
    modPow: [bytes, bytes, bytes],
  };
  const successes = {};
  for (const [name, makers] of Object.entries(natives)) {
    successes[name] = 0;
    for (let i = 0; i < rounds; i++) {
      const values = makers.map((make) => make());
      try {
        if (typeof engine[name](...values) !== 'string') successes[name]++;
      } catch (error) {
        if (!(error instanceof TypeError)) throw error;
      }
    }
  }
  return successes;
}
