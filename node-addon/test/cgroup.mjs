// A memory cgroup inside the one that the tests run in, so every limit on that still holds.
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { until } from './support.mjs';

/**
 * Returns the group's folder, which is removed after the test. Without the right to make one, it
 * returns undefined.
 */
export function memoryCgroup(context, bytes) {
  const groups = readFileSync('/proc/self/cgroup', 'utf8');
  const version1 = /^\d+:memory:(.*)/m.exec(groups);
  const parent = version1 ? `memory${version1[1]}` : /^0::(.*)/m.exec(groups)?.[1];
  const folder = `/sys/fs/cgroup/${parent}/donky-test-${process.pid}`;
  try {
    mkdirSync(folder);
  } catch (error) {
    if (['EACCES', 'EPERM', 'EROFS', 'ENOENT'].includes(error.code)) return undefined;
    throw error;
  }
  context.after(async () => {
    await until(() => readFileSync(`${folder}/cgroup.procs`, 'utf8') === '');
    rmdirSync(folder);
  });
  const limit = `${folder}/memory.${version1 ? 'limit_in_bytes' : 'max'}`;
  if (!existsSync(limit)) return undefined;
  writeFileSync(limit, String(bytes));
  return folder;
}
