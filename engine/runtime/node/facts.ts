// What `process` says of the program and the machine. It is fixed, or the tenant's own.
import { lib, nodeError, refusing, unavailable, wordsOf } from './lib';

/** It is not taken at load, or all the tenants of a base image would share it. */
let started: number | undefined;

function elapsed(): number {
  const now = engine.now();
  return now - (started ??= now);
}

/** It starts at a second, since programs take a time of 0 for none. */
const nanoseconds = (): number => 1e9 + Math.round(elapsed() * 10) * 1e5;

function hrtime(since?: [number, number]): [number, number] {
  let time = nanoseconds();
  if (since !== undefined) {
    lib('internal/validators').validateArray(since, 'time');
    const { length } = since as number[];
    if (length !== 2) throw nodeError('ERR_OUT_OF_RANGE', 'time', 2, length);
    time -= since[0] * 1e9 + since[1];
  }
  const seconds = Math.floor(time / 1e9);
  return [seconds, time - seconds * 1e9];
}
hrtime.bigint = (): bigint => BigInt(nanoseconds());

function heap(): Record<'total' | 'available' | 'used' | 'limit' | 'external', number> {
  const [total = 0, , , available = 0, used = 0, limit = 0, , , , external = 0] =
    engine.heapStatistics();
  return { total, available, used, limit, external };
}

function memoryUsage(): Record<string, number> {
  const { total, used, external } = heap();
  return {
    rss: total + external,
    heapTotal: total,
    heapUsed: used,
    external,
    arrayBuffers: external,
  };
}
memoryUsage.rss = (): unknown => memoryUsage().rss;

/** A tenant has no clock but the monotonic one, so all of its time counts as CPU time. */
function cpuUsage(since?: { user: number }): object {
  return { user: Math.round(elapsed() * 1000) - (since?.user ?? 0), system: 0 };
}

const NOBODY = 65534;
const VERSION = '24.0.0';

export const facts = {
  title: 'node',
  version: `v${VERSION}`,
  // Packages, and Node's lib/, take a version of OpenSSL to mean that there is `node:crypto`.
  versions: { node: VERSION, v8: '13.6.233.8', modules: '137', uv: '1.50.0', openssl: '1.1.1' },
  release: { name: 'node' },
  arch: 'x64',
  platform: 'linux',
  pid: 1,
  ppid: 0,
  argv0: 'node',
  execPath: '/usr/bin/node',
  execArgv: [],
  allowedNodeEnvironmentFlags: new Set(),
  config: { target_defaults: {}, variables: {} },
  features: { inspector: false, ipv6: false, tls: false, require_module: true },
  sourceMapsEnabled: false,
  cwd: (): string => '/',
  chdir(directory: unknown): void {
    if (directory !== '/' && directory !== '.') throw unavailable('process.chdir');
  },
  umask(mask?: unknown): number {
    if (mask !== undefined) throw unavailable('Setting process.umask');
    return 0o22;
  },
  getuid: () => NOBODY,
  geteuid: () => NOBODY,
  getgid: () => NOBODY,
  getegid: () => NOBODY,
  getgroups: () => [NOBODY],
  uptime: () => elapsed() / 1000,
  hrtime,
  memoryUsage,
  cpuUsage,
  constrainedMemory: () => heap().limit,
  availableMemory: () => heap().available,
};

const REFUSED = `abort binding dlopen execve getActiveResourcesInfo initgroups kill loadEnvFile resourceUsage
  setSourceMapsEnabled setegid seteuid setgid setgroups setuid threadCpuUsage`;
for (const name of wordsOf(REFUSED)) Object.assign(facts, { [name]: refusing('process', name) });
