// Whether a name in a certificate covers a host or a mailbox, by OpenSSL's rules.

export const CHECK_FLAGS = {
  X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT: 1,
  X509_CHECK_FLAG_NO_WILDCARDS: 2,
  X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS: 4,
  X509_CHECK_FLAG_MULTI_LABEL_WILDCARDS: 8,
  X509_CHECK_FLAG_SINGLE_LABEL_SUBDOMAINS: 16,
  X509_CHECK_FLAG_NEVER_CHECK_SUBJECT: 32,
};

const lower = (text: string): string => text.replace(/[A-Z]/g, (each) => each.toLowerCase());

/** A star at either end of the first label, and then at least two plain labels. */
const WILDCARD = /^(?!xn--|-)([a-z\d-]*)\*([a-z\d-]*)(?<!-)((?:\.(?!-)[a-z\d-]+(?<!-)){2,})$/;

export function coversHost(given: string, wanted: string, flags: number): boolean {
  const [pattern, host] = [lower(given), lower(wanted)];
  const has = (flag: keyof typeof CHECK_FLAGS): boolean => (flags & CHECK_FLAGS[flag]) !== 0;
  // A leading dot asks for any name under a domain.
  if (host.length > 1 && host.startsWith('.')) {
    const isDeep = pattern.slice(0, -host.length).includes('.');
    return pattern.endsWith(host) && !(isDeep && has('X509_CHECK_FLAG_SINGLE_LABEL_SUBDOMAINS'));
  }
  const found = !has('X509_CHECK_FLAG_NO_WILDCARDS') && WILDCARD.exec(pattern);
  if (!found || pattern === host) return pattern === host;
  const [, before = '', after = '', domain = ''] = found;
  const isWhole = before === '' && after === '';
  if (before !== '' && after !== '') return false;
  if (!isWhole && (has('X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS') || host.startsWith('xn--'))) {
    return false;
  }
  const end = host.length - after.length - domain.length;
  if (end < before.length || !host.startsWith(before) || !host.endsWith(after + domain))
    return false;
  const matched = host.slice(before.length, end);
  if (!isWhole) return /^[a-z\d-]*$/.test(matched);
  return (has('X509_CHECK_FLAG_MULTI_LABEL_WILDCARDS') ? /^[a-z\d.-]+$/ : /^[a-z\d-]+$/).test(
    matched,
  );
}

/** Only the domain may differ in case. */
export function coversMailbox(given: string, wanted: string): boolean {
  const at = Math.max(0, given.lastIndexOf('@'));
  return given.slice(0, at) === wanted.slice(0, at) && lower(given) === lower(wanted);
}

/** As `formatAddress` writes it, or undefined if it is not an address. */
export function canonicalAddress(text: string): string | undefined {
  if (/^\d{1,3}(?:\.\d{1,3}){3}$/.test(text)) {
    const bytes = text.split('.').map(Number);
    return bytes.every((byte) => byte < 256) ? bytes.join('.') : undefined;
  }
  const href = /^[\da-f:.]+$/i.test(text) ? engine.parseUrl(`http://[${text}]`) : undefined;
  if (href === undefined) return undefined;
  const [head = [], tail = []] = href
    .slice('http://['.length, -']/'.length)
    .split('::')
    .map((half) => (half === '' ? [] : half.split(':')));
  const zeros = '0'.repeat(8 - head.length - tail.length);
  return [...head, ...zeros.split(''), ...tail].join(':').toUpperCase();
}
