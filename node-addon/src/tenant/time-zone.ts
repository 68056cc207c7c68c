// The names of time zones.

/** By the name in lower case. Asking Intl takes longer than starting a tenant. */
const known = new Map([['utc', 'UTC']]);

/** The zone's name as ICU spells it, or undefined if `name` is not an IANA name. */
export function canonicalZone(name: string): string | undefined {
  // Intl also takes an offset, such as +01:00.
  if (!/^[a-z][\w+/-]{0,63}$/i.test(name)) return undefined;
  const key = name.toLowerCase();
  try {
    if (!known.has(key)) {
      known.set(key, new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone);
    }
  } catch {
    // There is no such zone.
  }
  return known.get(key);
}
