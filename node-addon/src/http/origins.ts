// The patterns in `allowedOrigins`, and what each lets a tenant reach.
import { isLocalHost } from './addresses';
import { type Reach, denied, undici } from './client';

interface Pattern {
  /** With a stand-in for a wildcard in its host, and no port if that is a wildcard. */
  url: URL;
  /** What follows a wildcard in the host: nothing, or a dot and a domain. */
  suffix: string | undefined;
  anyPort: boolean;
}

const STAND_IN = 'x';
const WILDCARDS = /^(https?:\/\/)(?:(\*)(?=$|[.:/]))?([^*]*?)(:\*)?\/?$/i;

/** Undefined unless `text` is an HTTP or HTTPS origin and no more, perhaps with wildcards. */
function parse(text: string): Pattern | undefined {
  const [, scheme = '', star, rest = text, port] = WILDCARDS.exec(text) ?? [];
  // A port is put back, so that a second one is an error.
  const plain = scheme + (star ? STAND_IN : '') + rest + (port ? ':1' : '');
  if (!URL.canParse(plain)) return undefined;
  const url = new URL(plain);
  const { href, origin, protocol, hostname } = url;
  if (!/^https?:$/.test(protocol) || href !== `${origin}/` || href.includes('*')) return undefined;
  return { url, suffix: star && hostname.slice(STAND_IN.length), anyPort: port !== undefined };
}

const isExact = ({ suffix, anyPort }: Pattern): boolean => suffix === undefined && !anyPort;

/** Whether `text` can be in `allowedOrigins`. It throws for a wildcard that could reach nothing. */
export function isPattern(text: string): boolean {
  const pattern = parse(text);
  if (pattern && !isExact(pattern) && isLocalHost(pattern.url.hostname)) {
    throw new RangeError(`A wildcard reaches only public addresses; name each origin of '${text}'`);
  }
  return text === '*' || pattern !== undefined;
}

function matches({ url: wanted, suffix, anyPort }: Pattern, url: URL): boolean {
  return (
    url.protocol === wanted.protocol &&
    (suffix === undefined ? url.hostname === wanted.hostname : url.hostname.endsWith(suffix)) &&
    // The Fetch standard lists the ports of mail and other services that HTTP could be passed off as.
    (anyPort ? !undici().badPorts.has(url.port) : url.port === wanted.port)
  );
}

export class Origins {
  readonly #exact: Set<string>;
  readonly #wildcards: Pattern[];

  constructor(allowed: readonly string[]) {
    const patterns = allowed
      .flatMap((text) => (text === '*' ? ['http://*:*', 'https://*:*'] : text))
      .flatMap((text) => parse(text) ?? []);
    this.#exact = new Set(patterns.filter(isExact).map(({ url }) => url.origin));
    this.#wildcards = patterns.filter((pattern) => !isExact(pattern));
  }

  /** Throws if `url`, which is hostile, may not be reached at all. */
  reachOf(url: URL): Reach {
    // A blob: URL has the origin of the URL inside it.
    if (/^https?:$/.test(url.protocol) && this.#exact.has(url.origin)) return 'any';
    const matched = this.#wildcards.some((pattern) => matches(pattern, url));
    if (matched && !isLocalHost(url.hostname)) return 'public';
    const why = matched ? ', which is not a public address' : '';
    throw denied(`fetch may not reach ${url.protocol}//${url.host}${why}`);
  }
}
