// Referrer Policy, for a request whose script has given it a `referrer`.
import type { Fields } from '../../protocol/http';
import { getField } from './http/fields';
import { type Options, POLICIES } from './http/options';

const MAX_LENGTH = 4096;
const SECURE = /^https:|^http:\/\/(?:(?:[^/]*\.)?localhost\.?|127\.[\d.]+|\[::1\])(?::\d+)?\//;

/** A URL without its credentials and fragment, and its origin as a URL. */
function strip(url: string): [whole: string, origin: string] {
  const whole = url.replace(/#.*/, '').replace(/^([^/]*\/\/)[^/]*@/, '$1');
  const origin = /^[^/]*\/\/[^/?]*/.exec(whole);
  return origin ? [whole, `${origin[0]}/`] : ['', ''];
}

function allowedBy(policy: string, referrer: string, url: string): string {
  const [long, origin] = strip(referrer);
  const whole = long.length > MAX_LENGTH ? origin : long;
  const same = origin === strip(url)[1];
  const downgrade = SECURE.test(origin) && !SECURE.test(url);
  switch (policy) {
    case 'no-referrer':
      return '';
    case 'no-referrer-when-downgrade':
      return downgrade ? '' : whole;
    case 'same-origin':
      return same ? whole : '';
    case 'origin':
      return origin;
    case 'strict-origin':
      return downgrade ? '' : origin;
    case 'origin-when-cross-origin':
      return same ? whole : origin;
    case 'unsafe-url':
      return whole;
    default:
      if (same) return whole;
      return downgrade ? '' : origin;
  }
}

/** Leaves as much of the referrer as `url` may see. `redirect` has the headers that led there. */
export function narrow(options: Options, url: string, redirect: Fields): Options {
  const named = (getField(redirect, 'referrer-policy', ',') ?? '')
    .split(',')
    .map((each) => each.trim());
  const referrerPolicy =
    named.findLast((each) => each !== '' && POLICIES.includes(each)) ?? options.referrerPolicy;
  return { ...options, referrerPolicy, referrer: allowedBy(referrerPolicy, options.referrer, url) };
}
