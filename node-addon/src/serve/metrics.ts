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

export class Metrics {
  readonly registry: Prometheus.Registry;
  readonly requests: Prometheus.Counter<'tenant' | 'status'>;
  readonly seconds: Prometheus.Histogram<'tenant'>;
  readonly starts: Prometheus.Counter<'tenant' | 'result'>;
  readonly stops: Prometheus.Counter<'tenant' | 'reason'>;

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
    this.requests = new library.Counter(
      describe('donky_requests_total', 'Requests that are over.', 'status'),
    );
    this.seconds = new library.Histogram({
      ...describe<never>('donky_request_duration_seconds', 'From arrival to the last byte.'),
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
    });
    this.starts = new library.Counter(
      describe('donky_tenant_starts_total', 'Attempts to start an instance.', 'result'),
    );
    this.stops = new library.Counter(
      describe('donky_tenant_stops_total', 'Instances that have ended.', 'reason'),
    );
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
}
