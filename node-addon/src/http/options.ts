// The `fetch` option of a tenant, and of a handler's sites.
import { FUNCTION, type Rule, check, checkOptions } from '../base/check';
import { isPattern } from './origins';

/** Sends a request, if `allowedOrigins` has its origin. It follows no redirect. */
export type SendRequest = (request: Request) => Promise<Response>;

export interface FetchOptions {
  /** Such as `https://example.com`, `https://*.example.com` or `*`. A wildcard reaches only public addresses. */
  allowedOrigins: readonly string[];
  /** Gets each allowed request, and each hop of a redirect, and gives the tenant its response. */
  onRequest?: ((request: Request, next: SendRequest) => Response | Promise<Response>) | undefined;
}

export interface SiteFetchOptions {
  /** As a tenant's `fetch.onRequest`, for every site. `site` is the name of its folder. */
  onRequest?:
    | ((request: Request, next: SendRequest, site: string) => Response | Promise<Response>)
    | undefined;
}

export const ORIGIN: Rule = {
  type: 'string',
  expected: "an origin, such as 'https://example.com', 'https://*.example.com' or '*'",
  holds: isPattern,
};

export const ORIGINS: Rule = {
  type: 'not a record',
  expected: "a list, such as ['https://example.com']",
  holds: (origins: unknown) => {
    if (!Array.isArray(origins)) return false;
    for (const origin of origins) check('Each of allowedOrigins', origin, ORIGIN);
    return true;
  },
};

export const FETCH: Rule = {
  type: 'object',
  expected: "an object such as { allowedOrigins: ['https://example.com'] }",
  holds: (options: Partial<FetchOptions>) => {
    if (!Array.isArray(options.allowedOrigins)) return false;
    // A hook that is inherited, as a class's method is, must be checked too.
    const all = { ...options, onRequest: options.onRequest };
    checkOptions(all, { allowedOrigins: ORIGINS, onRequest: FUNCTION });
    return true;
  },
};

export const SITE_FETCH: Rule = {
  type: 'object',
  expected: 'an object such as { onRequest }',
  holds: (options: SiteFetchOptions) => {
    checkOptions({ ...options, onRequest: options.onRequest }, { onRequest: FUNCTION });
    return true;
  },
};

/** @internal A later change to `options` must not reach the tenant or its clones. */
export function copyOfFetch(options: FetchOptions): FetchOptions {
  return {
    allowedOrigins: [...options.allowedOrigins],
    onRequest: options.onRequest?.bind(options),
  };
}

/** @internal The option for a site's tenants, which lacks the origins in the site's own settings. */
export function fetchOfSite(options: SiteFetchOptions | undefined, site: string): FetchOptions {
  const hook = options?.onRequest?.bind(options);
  return { allowedOrigins: [], onRequest: hook && ((request, next) => hook(request, next, site)) };
}
