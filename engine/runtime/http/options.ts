// The members of a `RequestInit` that say how a request is to be made. docs/fetch.md has a table.
import { toScalars, toText } from '../shared/idl';

export interface Options {
  readonly cache: string;
  readonly credentials: string;
  /** Node's. It is not one of a Request's attributes. */
  readonly dispatcher?: unknown;
  readonly integrity: string;
  readonly keepalive: boolean;
  readonly mode: string;
  readonly redirect: string;
  /** A URL, or `CLIENT`, or nothing. A tenant has no URL of its own, so only the first is sent. */
  readonly referrer: string;
  readonly referrerPolicy: string;
}

export const CLIENT = 'about:client';

export const DEFAULTS: Options = {
  cache: 'default',
  credentials: 'same-origin',
  integrity: '',
  keepalive: false,
  mode: 'cors',
  redirect: 'follow',
  referrer: CLIENT,
  referrerPolicy: '',
};

const CACHE = ['default', 'no-store', 'reload', 'no-cache', 'force-cache', 'only-if-cached'];
export const POLICIES = [
  '',
  'no-referrer',
  'no-referrer-when-downgrade',
  'same-origin',
  'origin',
  'strict-origin',
  'origin-when-cross-origin',
  'strict-origin-when-cross-origin',
  'unsafe-url',
];

function toChoice(name: string, given: unknown, choices: string[]): string | undefined {
  if (given === undefined) return undefined;
  const choice = toText(given);
  if (choices.includes(choice)) return choice;
  throw new TypeError(`${name} must be one of '${choices.join("', '")}', not '${choice}'.`);
}

function toReferrer(given: unknown): string {
  const text = toScalars(given);
  const url = text === '' ? '' : engine.parseUrl(text);
  if (url === undefined) throw new TypeError(`referrer must be an absolute URL, not '${text}'.`);
  return /^about:client(?:$|[?#])/.test(url) ? CLIENT : url;
}

/** Reads `init` over `base`. `changed` is whether `init` has any of the members that are not here. */
export function readOptions(
  init: Record<string, unknown>,
  base: Options,
  changed: boolean,
): Options {
  const { cache, credentials, dispatcher, duplex, integrity, keepalive, mode, priority } = init;
  const { redirect, referrer, referrerPolicy, window } = init;
  if (window !== undefined && window !== null) throw new TypeError('window can only be null.');
  toChoice('duplex', duplex, ['half']);
  // It is a hint, and no request waits for a more important one.
  toChoice('priority', priority, ['high', 'low', 'auto']);
  const members = [
    cache,
    credentials,
    dispatcher,
    duplex,
    integrity,
    keepalive,
    mode,
    priority,
    redirect,
  ];
  if (
    !changed &&
    [...members, referrer, referrerPolicy, window].every((each) => each === undefined)
  ) {
    return base;
  }
  const options = {
    cache: toChoice('cache', cache, CACHE) ?? base.cache,
    credentials:
      toChoice('credentials', credentials, ['omit', 'same-origin', 'include']) ?? base.credentials,
    dispatcher: dispatcher ?? base.dispatcher,
    integrity: integrity === undefined ? base.integrity : toText(integrity),
    keepalive: keepalive === undefined ? base.keepalive : Boolean(keepalive),
    mode: toChoice('mode', mode, ['cors', 'no-cors', 'same-origin']) ?? base.mode,
    redirect: toChoice('redirect', redirect, ['follow', 'error', 'manual']) ?? base.redirect,
    // A request that has been changed does not inherit these two.
    referrer: referrer === undefined ? CLIENT : toReferrer(referrer),
    referrerPolicy: toChoice('referrerPolicy', referrerPolicy, POLICIES) ?? '',
  };
  if (options.cache === 'only-if-cached' && options.mode !== 'same-origin') {
    throw new TypeError("cache can be 'only-if-cached' only if mode is 'same-origin'.");
  }
  return options;
}
