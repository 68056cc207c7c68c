// The names of time zones and locales.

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

/** The last one asked for. Most hosts have one, or a few that their tenants share. */
let lastLocale = ['en-US', 'en-US'];

/** Undefined unless `tag` is a BCP 47 language tag of a language that Intl has. */
export function canonicalLocale(tag: string): string | undefined {
  if (tag === lastLocale[0]) return lastLocale[1];
  try {
    const [found] = tag.length > 100 ? [] : Intl.DateTimeFormat.supportedLocalesOf(tag);
    if (found !== undefined) lastLocale = [tag, found];
    return found;
  } catch {
    return undefined;
  }
}
