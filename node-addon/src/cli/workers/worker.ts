// The program of a worker. It serves the connections that the primary sends it. Its arguments are its
// number, the number of workers, and those of `donky serve`.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../../base/clock';
import type { Instance } from '../../serve/instance';
import { type LogRecord, printRecord } from '../../serve/log';
import { SHARED_BUDGET, type SharedBudget } from '../../serve/memory-budget';
import { native } from '../serve/binding';
import { readServeFlags } from '../serve/flags';
import { STOP_SIGNALS } from '../serve/signals';
import { SiteServer } from '../serve/site-server';
import { exit, guardStdio } from '../serve/stdio';
import { type InstanceState, Link, type PrimaryCalls, type WorkerCalls } from './link';

/** A worker that is killed loses what it has counted since it last reported. */
const REPORT_MS = { busy: 100, idle: 1000 };

/** The worker's end of budget.ts. */
class WorkerBudget implements SharedBudget {
  readonly #instances = new Map<Instance, number>();
  #lastId = 0;
  #keptBytes = 0;
  #reporting = false;

  constructor(readonly workers: number) {}

  admit(instance: Instance): Promise<boolean> {
    this.#instances.set(instance, ++this.#lastId);
    return link.ask('admit', this.#lastId, instance.memoryBytes);
  }

  sweep(keptBytes: number): void {
    if (this.#reporting || (this.#instances.size === 0 && keptBytes === this.#keptBytes)) return;
    this.#keptBytes = keptBytes;
    this.#reporting = true;
    void link.ask('measured', this.#states(), keptBytes).then(() => (this.#reporting = false));
  }

  evict(idle: Set<number>, busy: Set<number>): void {
    for (const [instance, id] of this.#instances) {
      if (busy.has(id) || (idle.has(id) && instance.idle)) instance.stop('memory');
    }
    link.tell('measured', this.#states(), this.#keptBytes);
  }

  #states(): InstanceState[] {
    const time = now();
    for (const [each] of this.#instances)
      if (each.state === 'stopped') this.#instances.delete(each);
    return [...this.#instances].map(([{ memoryBytes, idle, lastUsed }, id]) => [
      id,
      memoryBytes,
      idle ? Math.round(time - lastUsed) : null,
    ]);
  }
}

const [worker = 1, workers = 1] = process.argv.slice(2, 4).map(Number);
const budget = new WorkerBudget(workers);
let server: SiteServer | undefined;

function report(): void {
  link.tell('counted', server?.figures.take() ?? []);
}

async function drain(timeoutMs: number): Promise<void> {
  const drained = (await server?.drain(timeoutMs)) ?? true;
  // A long message is written over several turns, which an exit would cut short.
  await link.ask('counted', server?.figures.take() ?? []);
  await exit(drained ? 0 : 1);
}

const link = new Link<WorkerCalls, PrimaryCalls>(process as Required<typeof process>, {
  accept(socket) {
    if (!socket) return;
    link.tell('accepted');
    // As the sockets that an HTTP server accepts for itself are.
    socket.allowHalfOpen = true;
    server?.server.emit('connection', socket);
  },
  ping: () => undefined,
  scrape() {
    const loads = server?.figures.loads() ?? [];
    report();
    return loads;
  },
  evict(idle, busy) {
    budget.evict(new Set(idle), new Set(busy));
  },
  open: () => server?.open(),
  beginDrain: () => server?.beginDrain(),
  drain: (timeoutMs) => void drain(timeoutMs),
});

async function main(args: string[]): Promise<void> {
  guardStdio();
  native().dieWithParent();
  // Ctrl-C reaches the whole process group, and the primary decides what it means.
  for (const name of STOP_SIGNALS) {
    process.on(name, () => {
      link.tell('signalled');
    });
  }
  const settings = readServeFlags(args);
  const options = {
    ...settings.options,
    ...(worker !== 1 && { crons: false }),
    log: (record: LogRecord) => {
      printRecord({ ...record, worker });
    },
    [SHARED_BUDGET]: budget,
  };
  const started = (server = await SiteServer.start({ ...settings, options }));
  // Node starts to enforce a server's timeouts at this event.
  started.server.emit('listening');
  process.on('exit', report);
  link.tell('started', started.isolation);
  for (let lastAt = now(); ;) {
    await sleep(REPORT_MS.busy);
    const tallies = started.figures.take();
    if (tallies.length === 0 && now() < lastAt + REPORT_MS.idle) continue;
    await link.ask('counted', tallies);
    lastAt = now();
  }
}

main(process.argv.slice(4)).catch(async (error: unknown) => {
  await link.ask('failed', (error as Error).message);
  await exit(1);
});
