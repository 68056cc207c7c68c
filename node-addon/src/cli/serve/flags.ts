// The command line of `donky serve`.
import { parseArgs } from 'node:util';
import { type Rule, TEXT, wholeNumber } from '../../base/check';
import { HANDLER_RULES, SITE_RULES } from '../../serve/config';
import { TEXT_FLAG, optionsOf, valueOf } from '../flags';
import { takeInspectFlags } from '../inspect-flags';
import { countCores } from './cores';
import type { ListenOptions, ServeSettings } from './service';

export const SERVE_USAGE = `Options of serve:
  --port N             (default: PORT, or 8080)
  --admin-port N       for /healthz, /readyz and /metrics (default: the port plus 1000)
  --host ADDRESS       where both listen (default: 127.0.0.1)
  --domain NAME        the host name TENANT.NAME leads to TENANT (default: localhost)
  --workers N          serve in this many processes, or auto for one on each core (default: 1)
  --bindings FILE      a module that gives each site its env
  --trust-proxy[=N|=SUBNET,...]
                       believe X-Forwarded-For and X-Forwarded-Proto from the nearest proxy,
                       from the nearest N, or from those at these addresses
  --no-crons           run no scheduled events in this replica
  --total-memory-mb N  for all tenants (default: half of the machine's, or 7/8 of a container's)
  --idle-ms N          retire a tenant after this long without a request (default: 60000)
  --drain-delay-ms N   after SIGTERM, go on accepting for this long (default: 0)
  --drain-timeout-ms N and then wait this long for requests to finish (default: 30000)
  --quiet              do not log each request
  --isolation NAME, --cache-dir DIR, --inspect[=PORT], --inspect-brk[=PORT], --no-discovery
                       as for run
  --memory-mb N, --timeout-ms N, --turn-limit-ms N, --cpu-limit-ms N, --concurrency N,
  --max-queue N, --max-connections N, --max-body-mb N, --time-zone NAME, --locale TAG,
  --no-node-compat
                       for what a tenant's donky.json leaves out`;

const LISTEN_RULES: Record<keyof ListenOptions, Rule> = {
  host: { ...TEXT, expected: 'an address', holds: (text: string) => text !== '' },
  port: wholeNumber(0, 65535),
  adminPort: wholeNumber(0, 65535),
  drainDelayMs: wholeNumber(0, 86_400_000),
  drainTimeoutMs: wholeNumber(0, 86_400_000),
};

const LISTEN_DEFAULTS = { host: '127.0.0.1', drainDelayMs: 0, drainTimeoutMs: 30_000 };

const WORKERS = { ...wholeNumber(1, 1024), expected: "'auto' or a whole number from 1 to 1024" };

const FLAGS = `port admin-port host domain total-memory-mb idle-ms drain-delay-ms drain-timeout-ms
  isolation memory-mb timeout-ms turn-limit-ms cpu-limit-ms concurrency max-queue max-connections
  max-body-mb time-zone locale`.split(/\s+/);

/** The value of `--trust-proxy` is optional, which parseArgs has no way to say. */
function withProxyCount(args: string[]): string[] {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  return args.map((arg, i) => (i < end && arg === '--trust-proxy' ? '--trust-proxy=1' : arg));
}

function trustProxyOf(text: string | undefined): number | string | undefined {
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : text;
}

function workersOf(text: string): number {
  return text === 'auto' ? countCores() : (valueOf('--workers', text, WORKERS) as number);
}

/** What it throws is a mistake in usage. */
export function readServeFlags(all: string[]): ServeSettings {
  const [inspect, args] = takeInspectFlags(all);
  const { values, positionals } = parseArgs({
    args: withProxyCount(args),
    allowPositionals: true,
    options: {
      ...Object.fromEntries(FLAGS.map((flag) => [flag, TEXT_FLAG])),
      bindings: TEXT_FLAG,
      'cache-dir': TEXT_FLAG,
      'trust-proxy': TEXT_FLAG,
      workers: TEXT_FLAG,
      'no-crons': { type: 'boolean' },
      'no-node-compat': { type: 'boolean' },
      quiet: { type: 'boolean' },
    },
  });
  const { bindings: bindingsFile, 'trust-proxy': proxies, workers = '1', ...plain } = values;
  const [directory, ...extra] = positionals;
  if (directory === undefined || extra.length > 0) {
    const hint = args.includes('--trust-proxy')
      ? ', and --trust-proxy takes its value after ='
      : '';
    throw new Error(`serve takes one folder${hint}`);
  }
  if (inspect && workers !== '1') {
    throw new Error('--inspect cannot be used with --workers: a debugger sees only one process');
  }
  const given: Partial<ListenOptions> = optionsOf(plain, LISTEN_RULES);
  const { PORT } = process.env;
  const port = given.port ?? (PORT ? (valueOf('PORT', PORT, LISTEN_RULES.port) as number) : 8080);
  // Port 0 is any that is free.
  const adminPort = port === 0 || port > 64535 ? 0 : port + 1000;
  return {
    ...LISTEN_DEFAULTS,
    port,
    adminPort,
    ...given,
    directory,
    options: {
      ...optionsOf(plain, HANDLER_RULES),
      defaults: { ...optionsOf(plain, SITE_RULES), nodeCompat: !values['no-node-compat'] },
      logRequests: !values.quiet,
      crons: !values['no-crons'],
      trustProxy: trustProxyOf(proxies),
    },
    bindingsFile,
    cacheDirectory: values['cache-dir'],
    inspect,
    workers: workersOf(workers),
    args: all,
  };
}
