// The subtests that Node passes and a tenant need not. docs/web-platform-tests.md repeats the reasons.

/** @type {{ file: RegExp, subtest: RegExp, reason: string }[]} */
export const EXCEPTIONS = [
  {
    file: /^WebCryptoAPI\/wrapKey_unwrapKey\//,
    subtest: /Ed448|X448|ChaCha20-Poly1305/,
    reason:
      'Ed448, X448 and ChaCha20-Poly1305 are only proposals for Web Cryptography, and BoringSSL has no Curve448.',
  },
  {
    file: /^fetch\/api\/request\/request-init-stream\./,
    subtest: /omit \.duplex/,
    reason: 'A body that is a stream needs no `duplex` option, as in workerd.',
  },
  {
    file: /^fetch\/api\/headers\/headers-record\./,
    subtest: /operation/i,
    reason:
      "A proxy that is given as headers sees other traps than Web IDL's, and symbol keys are passed over.",
  },
  {
    file: /^fetch\/api\/idlharness\./,
    subtest: /^(Request|Response) interface: existence and properties of interface object$/,
    reason:
      "The constructors of `Request` and `Response` share a parent, which holds the body's state.",
  },
  {
    file: /^streams\/readable-byte-streams\/patched-global\./,
    subtest: /^Patched then\(\) sees/,
    reason: 'The runtime never calls a `then` that a script has put on `Object.prototype`.',
  },
  {
    file: /^streams\/piping\/general-addition\./,
    subtest: /must not synchronously call write/,
    reason:
      'A pipe hands a chunk to a waiting sink at once, which saves a promise job for each chunk.',
  },
  {
    file: /^url\/(IdnaTestV2|url-constructor|url-setters)\./,
    subtest: /xn--/i,
    reason:
      'The URL Standard now accepts an ASCII host with an invalid `xn--` label, as Node 24 does. This copy of the tests, and Node 20, are older than that.',
  },
];
