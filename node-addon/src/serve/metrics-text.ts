// Prometheus's text format. Thousands of sites make megabytes of it, so it is written in slices.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { SLICE_MS, now } from '../base/clock';

/** What a site holds at one moment. */
export interface Load {
  tenant: string;
  instances: number;
  memoryBytes: number;
  active: number;
  queued: number;
}

/** What has been counted for a site. */
export interface Tally {
  /** Requests by the first digit of their status, and by the first of BOUNDS that they are within. */
  statuses: number[];
  buckets: number[];
  seconds: number;
  cpuSeconds: number;
  /** By result, or by reason. */
  starts: Record<string, number>;
  stops: Record<string, number>;
  scheduled: Record<string, number>;
}

/** The upper bounds of the histogram's buckets, in seconds. */
export const BOUNDS = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, Infinity];

/** Writes a sample. `labels` follow the tenant's, and `suffix` follows the metric's name. */
type Put = (value: number, labels?: string, suffix?: string) => void;
type Family<T> = [name: string, type: string, help: string, write: (from: T, put: Put) => void];

function putEach(label: string, counts: Record<string, number>, put: Put): void {
  for (const [key, count] of Object.entries(counts)) put(count, `,${label}="${key}"`);
}

const COUNTERS: Family<Tally>[] = [
  [
    'donky_requests_total',
    'counter',
    'Requests that are over.',
    ({ statuses }, put) => {
      for (const [digit, count] of statuses.entries()) {
        if (count > 0) put(count, `,status="${String(digit)}xx"`);
      }
    },
  ],
  [
    'donky_request_duration_seconds',
    'histogram',
    'From arrival to the last byte.',
    ({ buckets, seconds }, put) => {
      let count = 0;
      for (const [i, bound] of BOUNDS.entries()) {
        count += buckets[i] ?? 0;
        put(count, `,le="${bound === Infinity ? '+Inf' : String(bound)}"`, '_bucket');
      }
      put(seconds, '', '_sum');
      put(count, '', '_count');
    },
  ],
  [
    'donky_tenant_cpu_seconds_total',
    'counter',
    'CPU time that its instances have used.',
    ({ cpuSeconds }, put) => {
      put(cpuSeconds);
    },
  ],
  [
    'donky_tenant_starts_total',
    'counter',
    'Attempts to start an instance.',
    ({ starts }, put) => {
      putEach('result', starts, put);
    },
  ],
  [
    'donky_tenant_stops_total',
    'counter',
    'Instances that have ended.',
    ({ stops }, put) => {
      putEach('reason', stops, put);
    },
  ],
  [
    'donky_scheduled_total',
    'counter',
    'Scheduled events that have fallen due.',
    ({ scheduled }, put) => {
      putEach('result', scheduled, put);
    },
  ],
];

const gauge = (field: Exclude<keyof Load, 'tenant'>, name: string, help: string): Family<Load> => [
  name,
  'gauge',
  help,
  (load, put) => {
    put(load[field]);
  },
];

const GAUGES = [
  gauge('instances', 'donky_tenant_instances', 'Instances that are alive.'),
  gauge('memoryBytes', 'donky_tenant_memory_bytes', 'What they count for in the total of memory.'),
  gauge('active', 'donky_requests_active', 'Requests that are being served.'),
  gauge('queued', 'donky_requests_queued', 'Requests that are waiting.'),
];

const escape = (value: string): string =>
  value.replace(/[\\"\n]/g, (found) => (found === '\n' ? '\\n' : `\\${found}`));

export async function formatMetrics(tallies: Map<string, Tally>, loads: Load[]): Promise<string> {
  const slices: string[] = [];
  let lines: string[] = [];
  let sliceEnd = now() + SLICE_MS;
  async function write<T>(families: Family<T>[], sites: [string, T][]): Promise<void> {
    for (const [name, type, help, writeSite] of families) {
      lines.push(`# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`);
      for (const [site, figures] of sites) {
        const tenant = escape(site);
        writeSite(figures, (value, labels = '', suffix = '') => {
          lines.push(`${name}${suffix}{tenant="${tenant}"${labels}} ${String(value)}\n`);
        });
        if (now() < sliceEnd) continue;
        slices.push(lines.join(''));
        lines = [];
        await nextTurn();
        sliceEnd = now() + SLICE_MS;
      }
    }
  }
  await write(COUNTERS, [...tallies]);
  await write(
    GAUGES,
    loads.map((load) => [load.tenant, load]),
  );
  return slices.join('') + lines.join('');
}
