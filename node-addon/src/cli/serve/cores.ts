// How many cores this process may keep busy, for `--workers auto`.
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';

/** Gives '' for a file that cannot be read. */
export function read(...path: string[]): string {
  try {
    return readFileSync(join(...path), 'utf8');
  } catch {
    return '';
  }
}

/** In cores. Version 2 of cgroups has one file, with `max` for no limit; version 1 has two, with -1. */
function quotaIn(folder: string): number {
  const text =
    read(folder, 'cpu.max') ||
    `${read(folder, 'cpu.cfs_quota_us')} ${read(folder, 'cpu.cfs_period_us')}`;
  const [quota = NaN, period = NaN] = text.trim().split(/\s+/).map(Number);
  return quota > 0 && period > 0 ? quota / period : Infinity;
}

/** The least quota of this process's cgroup and those above it. Node 20 looks at none of them. */
export function cpuQuota(root = '/'): number {
  let least = Infinity;
  for (const line of read(root, 'proc/self/cgroup').split('\n')) {
    const [, controllers = '', path] = /^\d+:([^:]*):(\/.*)$/.exec(line) ?? [];
    if (path === undefined || (controllers && !controllers.split(',').includes('cpu'))) continue;
    // A container may see its own cgroup at the top, under the name that it has outside.
    for (let group = path; ; group = dirname(group)) {
      least = Math.min(least, quotaIn(join(root, 'sys/fs/cgroup', controllers && 'cpu', group)));
      if (group === '/') break;
    }
  }
  return least;
}

export function countCores(): number {
  return Math.min(availableParallelism(), Math.ceil(cpuQuota()));
}
