// An isolated-vm guest has its host's time zone and locale.
import type { Request } from '../channel/call';
import { RequestKind } from '../protocol/schema';
import { encode } from '../values/encode';

let known: { variable: string | undefined; timeZone: string; locale: string } | undefined;

/** Asking Intl takes longer than starting a guest. Node's zone changes only with `process.env.TZ`. */
function hostsOwn(): NonNullable<typeof known> {
  const variable = process.env.TZ;
  if (known && known.variable === variable) return known;
  const { timeZone, locale } = new Intl.DateTimeFormat().resolvedOptions();
  return (known = { variable, timeZone: zoneOf(timeZone), locale });
}

/** For a TZ that is a rule, such as `JST-9`, Intl has no name, or one of the wrong sign. ICU takes an offset as `GMT+09:00`. */
function zoneOf(name: string | undefined): string {
  if (name !== undefined && /^(?!GMT[+-])[a-z]/i.test(name) && name !== 'Etc/Unknown') return name;
  return /GMT[+-]\d{4}/.exec(new Date().toString())?.[0] ?? 'UTC';
}

/** Undefined if a new engine has them already. A snapshot's engine may have any. */
export function hostLocaleRequest(fromSnapshot: boolean): Request | undefined {
  const { timeZone, locale } = hostsOwn();
  if (!fromSnapshot && timeZone === 'UTC' && locale === 'en-US') return undefined;
  const message = encode([false, timeZone, locale, undefined, []], {});
  return { kind: RequestKind.define, argument: 0, message };
}
