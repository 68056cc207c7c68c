// Subresource Integrity, for `fetch`'s option.

/** From the weakest to the strongest. */
const SIZES = ['256', '384', '512'];

/**
 * Returns a check of a body, which rejects unless one of the strongest digests in `metadata` is the
 * body's. The standard lets any body pass if it knows none of the algorithms. This throws instead.
 */
export function verifierOf(metadata: string): (body: Uint8Array) => Promise<void> {
  const digests = (metadata.match(/[^\t\n\f\r ]+/g) ?? []).flatMap((token) => {
    const match = /^sha(256|384|512)-([^?]*)/i.exec(token);
    return match ? [{ size: match[1], text: match[2] ?? '' }] : [];
  });
  const size = SIZES.findLast((each) => digests.some((digest) => digest.size === each));
  if (size === undefined)
    throw new TypeError('integrity must have a sha256-, sha384- or sha512- digest.');
  const wanted = digests
    .filter((digest) => digest.size === size)
    .map(({ text }) => text.replace(/-/g, '+').replace(/_/g, '/').replace(/==?$/, ''));
  return async (body) => {
    const digest = (await engine.use('subtle', 'perform')('digest', [
      `SHA-${size}`,
      body,
    ])) as ArrayBuffer;
    if (wanted.includes(new Uint8Array(digest).toBase64().replace(/==?$/, ''))) return;
    throw new TypeError("The response's body does not match its integrity");
  };
}
