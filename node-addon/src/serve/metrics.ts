// The server's figures, for Prometheus. A tenant chooses the value of no label.
import type * as Prometheus from 'prom-client';

export interface Load {
  tenant: string;
  instances: number;
  memoryBytes: number;
  active: number;
  queued: number;
}

const GAUGES = [
  ['instances', 'donky_tenant_instances', 'Instances that are alive.'],
  ['memoryBytes', 'donky_tenant_memory_bytes', 'What counts against their memory limits.'],
  ['active', 'donky_requests_active', 'Requests that are being served.'],
  ['queued', 'donky_requests_queued', 'Requests that are waiting.'],
] as const;

const TALLIED = [
  ['counter', 'donky_requests_total', 'Requests that are over.', 'counts'],
  ['histogram', 'donky_request_duration_seconds', 'From arrival to the last byte.', 'histogram'],
] as const;

/** The upper bounds of the histogram's buckets, in seconds. */
const BOUNDS = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, Infinity];

/** One tenant's requests. The library takes a microsecond to count one, so it gets only the totals. */
class Tally {
  /** By the first digit of the status, and by the bucket. */
  readonly statuses = [0, 0, 0, 0, 0, 0];
  readonly buckets = BOUNDS.map(() => 0);
  seconds = 0;

  *counts(tenant: string): Generator<object> {
    for (const [digit, value] of this.statuses.entries()) {
      if (value > 0) yield { labels: { tenant, status: `${String(digit)}xx` }, value };
    }
  }

  *histogram(tenant: string, name: string): Generator<object> {
    let value = 0;
    for (const [i, bound] of BOUNDS.entries()) {
      value += this.buckets[i] ?? 0;
      const le = bound === Infinity ? '+Inf' : bound;
      yield { metricName: `${name}_bucket`, labels: { le, tenant }, value };
    }
    yield { metricName: `${name}_sum`, labels: { tenant }, value: this.seconds };
    yield { metricName: `${name}_count`, labels: { tenant }, value };
  }
}

export class Metrics {
  readonly registry: Prometheus.Registry;
  readonly starts: Prometheus.Counter<'tenant' | 'result'>;
  readonly stops: Prometheus.Counter<'tenant' | 'reason'>;
  readonly #cpu: Prometheus.Counter<'tenant'>;
  readonly #tallies = new Map<string, Tally>();

  constructor(loads: () => Load[]) {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build bundles it there
    const library = require('../vendor/prom-client.js') as typeof Prometheus;
    this.registry = new library.Registry();
    const describe = <T extends string>(name: string, help: string, ...labels: T[]) => ({
      name,
      help,
      labelNames: ['tenant' as const, ...labels],
      registers: [this.registry],
    });
    for (const [type, name, help, part] of TALLIED) {
      const get = () => {
        const values = [...this.#tallies].flatMap(([tenant, all]) => [...all[part](tenant, name)]);
        return { type, name, help, values };
      };
      this.registry.registerMetric({ name, get } as unknown as Prometheus.Metric);
    }
    this.starts = new library.Counter(
      describe('donky_tenant_starts_total', 'Attempts to start an instance.', 'result'),
    );
    this.stops = new library.Counter(
      describe('donky_tenant_stops_total', 'Instances that have ended.', 'reason'),
    );
    this.#cpu = new library.Counter({
      ...describe<never>('donky_tenant_cpu_seconds_total', 'CPU time of its instances.'),
      // Measuring the instances counts what they have used since.
      collect: () => void loads(),
    });
    for (const [field, name, help] of GAUGES) {
      new library.Gauge({
        ...describe<never>(name, help),
        collect() {
          this.reset();
          for (const load of loads()) this.set({ tenant: load.tenant }, load[field]);
        },
      });
    }
  }

  countCpu(tenant: string, seconds: number): void {
    this.#cpu.inc({ tenant }, seconds);
  }

  countRequest(tenant: string, status: number, seconds: number): void {
    let tally = this.#tallies.get(tenant);
    if (!tally) this.#tallies.set(tenant, (tally = new Tally()));
    const digit = Math.floor(status / 100);
    const bucket = BOUNDS.findIndex((bound) => seconds <= bound);
    tally.statuses[digit] = (tally.statuses[digit] ?? 0) + 1;
    tally.buckets[bucket] = (tally.buckets[bucket] ?? 0) + 1;
    tally.seconds += seconds;
  }
}
