// Gives each version of a site its bindings.
import type { BindingsFunction } from './bindings';
import type * as ServiceCalls from './service-calls';
import { envOfSite, servicesIn } from './site-env';
import type { Source } from './version';

export function binderOf(envOf: BindingsFunction, router: ServiceCalls.Router) {
  return async (site: string, source: Source): Promise<Source> => {
    const env = await envOfSite(site, source.config, envOf);
    const names = new Set(servicesIn(env).map(([, name]) => name));
    const bound = { ...source, config: { ...source.config, env } };
    if (names.size === 0) return bound;
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- most servers need never load it
    const { peersOf } = require('./service-calls') as typeof ServiceCalls;
    return { ...bound, peers: peersOf(router, site, names) };
  };
}
