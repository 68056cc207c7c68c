// What the operator can set: for the server, and in each tenant's donky.json.
import { totalmem } from 'node:os';
import type { Isolation } from '../addon/isolation';
import type { CodeCache } from '../modules/code-cache';
import { Budget, type Folder } from '../modules/folder';
import { readManifest } from '../modules/search';
import { COUNT, FLAG, FUNCTION, type Rule, check, checkOptions } from '../base/check';
import { ORIGINS, SITE_FETCH, type SiteFetchOptions } from '../http/options';
import { TENANT_RULES } from '../tenant/options';
import { BINDINGS, type BindingsFunction, type BindingsModule } from './bindings';
import { CRONS } from './cron';
import type { LogRecord } from './log';
import { servicesIn } from './site-env';

export const CONFIG_FILE = 'donky.json';

export interface SiteConfig {
  /** For each of its instances. */
  memoryMb: number;
  /** How long a request may make no progress. It may wait in the queue as long again. */
  timeoutMs: number;
  /** CPU time for one turn, and for all the turns of a request. Each is `timeoutMs` by default. */
  turnLimitMs?: number;
  cpuLimitMs?: number;
  /** The second argument of `fetch`. */
  env: Record<string, unknown>;
  /** Without any, the tenant has no global `fetch`. */
  allowedOrigins: readonly string[];
  /** Whether each request starts from the state in which the entry finished loading. */
  fresh: boolean;
  /** Whether it is warmed up when it is `fresh` and busy, or the paths to do that with. */
  warmUp: boolean | readonly string[];
  /** How many requests it serves at once. If it is `fresh`, each takes an instance. */
  concurrency?: number;
  /** How many more may wait. */
  maxQueue: number;
  /** How many long requests it has beside those, such as streams and WebSockets. 8 for each MiB by default. */
  maxConnections?: number;
  /** When its `scheduled()` runs, in UTC. */
  crons: readonly string[];
  /** The other sites that it may call, by their names in `env`. */
  services: Record<string, string>;
  /** For the body of a request. */
  maxBodyMb: number;
  /** As for a Tenant. UTC and `en-US` by default. */
  timeZone: string;
  locale: string;
  /** Whether it has `Buffer`, `process` and Node's modules. `process.env` has the strings in `env`. */
  nodeCompat: boolean;
}

export interface HandlerOptions {
  isolation?: Isolation | 'auto' | undefined;
  /** For what a tenant's donky.json leaves out. */
  defaults?: Partial<SiteConfig> | undefined;
  /** The host name `NAME.domain` leads to the tenant NAME. `localhost` by default. */
  domain?: string | undefined;
  /** For all tenants together. By default, half of the machine's memory, or up to 7/8 of a container's. */
  totalMemoryMb?: number | undefined;
  /** A tenant is retired after this long without a request; 60,000 by default. */
  idleMs?: number | undefined;
  codeCache?: CodeCache | undefined;
  /** A hook for the requests that sites make. */
  fetch?: SiteFetchOptions | undefined;
  /** Gives each site its own `env` of host functions. */
  bindings?: BindingsFunction | BindingsModule | undefined;
  /** Which peers are proxies: the next hop, a number of hops, or addresses and subnets. None by default. */
  trustProxy?: boolean | number | string | readonly string[] | undefined;
  /** Whether this handler runs the sites' crons. True by default. */
  crons?: boolean | undefined;
  /** By default each record is a line of JSON on the standard output. */
  log?: ((record: LogRecord) => void) | undefined;
  /** Whether each request is logged. True by default. */
  logRequests?: boolean | undefined;
}

/** A container keeps this for each of Node's processes, and as much again for what is not counted. */
const NODE_BYTES = 128 * 2 ** 20;

const DEFAULTS: SiteConfig = {
  memoryMb: 128,
  timeoutMs: 30_000,
  env: {},
  allowedOrigins: [],
  fresh: false,
  warmUp: true,
  maxQueue: 256,
  crons: [],
  services: {},
  maxBodyMb: 100,
  timeZone: 'UTC',
  locale: 'en-US',
  nodeCompat: true,
};

/** @internal */
export function numberRule(expected: string, least: number, most = Infinity, whole = false): Rule {
  const holds = (n: number) => n >= least && n <= most && (!whole || Number.isInteger(n));
  return { type: 'number', expected, holds };
}

const DURATION = numberRule('a number of milliseconds from 1 to 86400000', 1, 86_400_000);
const SIZE = numberRule('a whole number, 0 or more', 0, Infinity, true);

export const SITE_RULES: Record<keyof SiteConfig, Rule> = {
  memoryMb: TENANT_RULES.memoryMb,
  timeoutMs: DURATION,
  turnLimitMs: DURATION,
  cpuLimitMs: DURATION,
  env: TENANT_RULES.globals,
  allowedOrigins: ORIGINS,
  fresh: FLAG,
  warmUp: {
    type: ['boolean', 'not a record'],
    expected: "true, false, or 1 to 16 paths such as '/products?page=1'",
    holds: (value: unknown) =>
      typeof value === 'boolean' ||
      (Array.isArray(value) &&
        value.length >= 1 &&
        value.length <= 16 &&
        value.every((path) => typeof path === 'string' && /^\/[!"$-~]{0,2000}$/.test(path))),
  },
  concurrency: COUNT,
  maxQueue: SIZE,
  maxConnections: SIZE,
  crons: CRONS,
  services: {
    type: 'object',
    expected: 'an object whose values are the names of sites',
    holds: (value: object) => Object.values(value).every((name) => typeof name === 'string'),
  },
  maxBodyMb: numberRule('a number, 0 or more', 0),
  timeZone: TENANT_RULES.timeZone,
  locale: TENANT_RULES.locale,
  nodeCompat: FLAG,
};

export const HANDLER_RULES: Record<keyof HandlerOptions, Rule> = {
  isolation: TENANT_RULES.isolation,
  defaults: {
    type: 'object',
    expected: `an object like a ${CONFIG_FILE}`,
    holds: (value: Partial<SiteConfig>) => {
      checkOptions(value, SITE_RULES);
      // Refuses now what no site could be given later.
      if (value.env) servicesIn(value.env);
      return true;
    },
  },
  domain: {
    type: 'string',
    expected: "a host name, such as 'apps.example.com'",
    holds: (value: string) => /^[\w-]+(?:\.[\w-]+)*$/.test(value),
  },
  totalMemoryMb: COUNT,
  idleMs: TENANT_RULES.timeoutMs,
  codeCache: TENANT_RULES.codeCache,
  fetch: SITE_FETCH,
  bindings: BINDINGS,
  trustProxy: {
    type: ['boolean', 'number', 'string', 'not a record'],
    expected: 'true, a number of hops, or addresses and subnets',
  },
  crons: FLAG,
  log: FUNCTION,
  logRequests: FLAG,
};

export function defaultTotalMemory(isolation?: Isolation, processes = 1): number {
  // Versions of Node say "no limit" with undefined, 0 or a vast number.
  const container = process.constrainedMemory() || Infinity;
  // A machine has other programs. In one process, a tenant that overshoots would end all the others.
  if (container >= totalmem() || isolation !== 'spaces') return Math.min(totalmem(), container) / 2;
  return Math.max(container / 2, container - Math.max(container / 8, (processes + 1) * NODE_BYTES));
}

/** @internal Undefined if there is no such file. With `rules`, it must hold those options. */
export function readJson(folder: Folder, name: string, rules?: Record<string, Rule>) {
  // A tenant may have written its package.json, and parsing that must not stall the event loop.
  const text =
    name === 'package.json' ? readManifest(folder, name, new Budget()) : folder.read(name);
  if (text === undefined) return undefined;
  try {
    const value = JSON.parse(text) as Record<string, unknown>;
    check('It', value, { type: 'object', expected: 'an object' });
    if (rules) checkOptions(value, rules);
    return value;
  } catch (error) {
    throw new Error(`${name}: ${(error as Error).message}`, { cause: error });
  }
}

/** @internal */
export function readConfig(folder: Folder, defaults?: Partial<SiteConfig>): Required<SiteConfig> {
  return withDefaults(readJson(folder, CONFIG_FILE, SITE_RULES) ?? {}, defaults);
}

/** @internal */
export function withDefaults(
  own: Partial<SiteConfig>,
  defaults: Partial<SiteConfig> = {},
): Required<SiteConfig> {
  const given = Object.entries<unknown>(defaults).filter(([, value]) => value !== undefined);
  const config = { ...DEFAULTS, ...Object.fromEntries(given), ...own };
  if (Array.isArray(own.warmUp) && !config.fresh) {
    throw new Error(`${CONFIG_FILE}: warmUp has paths, but only a fresh site is warmed up`);
  }
  return {
    concurrency: config.fresh ? 4 : 64,
    maxConnections: 8 * config.memoryMb,
    turnLimitMs: config.timeoutMs,
    cpuLimitMs: config.timeoutMs,
    ...config,
    env: { ...defaults.env, ...own.env },
  };
}
