// What a site queues and an instance runs.
import type { Exchange } from './exchange';

/** One run of a site's `scheduled()`. */
export class ScheduledRun {
  over = false;

  /** `report` is told once, with the status that a request would have had. */
  constructor(
    readonly cron: string,
    readonly scheduledTime: number,
    private readonly report: (status: number) => void,
  ) {}

  fail(status: number): void {
    if (!this.over) this.report(status);
    this.over = true;
  }

  succeed(): void {
    this.fail(200);
  }
}

export type Job = Exchange | ScheduledRun;
