// Finds why a native file cannot be loaded. The system's own messages say little: a noexec mount
// is "failed to map segment", "Permission denied" or "Operation not permitted", by the file.
// Each function returns a clause that names the cause and its cure, or undefined.
import { closeSync, constants, existsSync, openSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { BUNDLED, DIST_DIRECTORY } from './location';

/** build/lib/glibc.mjs holds the binaries to this. */
const OLDEST_GLIBC = '2.34';

function libcProblem(): string | undefined {
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  const version = header.glibcVersionRuntime;
  const need = `it needs glibc ${OLDEST_GLIBC} or later`;
  if (version === undefined) {
    return `${need}, and this Node uses another C library, such as Alpine's musl`;
  }
  const isOlder = version.localeCompare(OLDEST_GLIBC, 'en', { numeric: true }) < 0;
  return isOlder ? `${need}, and this system has ${version}` : undefined;
}

/** Node's names for ELF's machines. */
const MACHINES: Partial<Record<number, string>> = { 62: 'x64', 243: 'riscv64' };
const MACHINE_OFFSET = 18;

// The loader says that a file for another CPU does not exist.
function cpuProblem(path: string): string | undefined {
  let built;
  try {
    built = MACHINES[readFileSync(path).readUInt16LE(MACHINE_OFFSET)];
  } catch {
    // The caller has the system's own message.
  }
  if (built === undefined || built === process.arch) return undefined;
  return `the package was built for ${built}, and this is ${process.arch}. Build it for this CPU`;
}

function noexecMountOf(path: string): string | undefined {
  // The kernel says which mount an open file is on, whatever links and other mounts are on the way.
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const id = /^mnt_id:\s+(\d+)/m.exec(
      readFileSync(`/proc/self/fdinfo/${String(file)}`, 'utf8'),
    )?.[1];
    const [, , , , point, options] =
      readFileSync('/proc/self/mountinfo', 'utf8')
        .split('\n')
        .map((line) => line.split(' '))
        .find(([first]) => first === id) ?? [];
    return options?.split(',').includes('noexec') ? point?.replaceAll('\\040', ' ') : undefined;
  } finally {
    closeSync(file);
  }
}

/** For a file that is mapped as code, which takes no execute permission. */
export function mountProblem(path: string): string | undefined {
  try {
    const point = noexecMountOf(path);
    return (
      point &&
      `${path} is on ${point}, which is mounted noexec. Move it, or mount that with the exec option`
    );
  } catch {
    // The caller has the system's own message.
    return undefined;
  }
}

/** For one of the package's own files. */
export function fileProblem(path: string): string | undefined {
  if (existsSync(path)) return mountProblem(path);
  return `${path} is missing. Install the package again, or deploy the whole of its dist/native`;
}

/** Given a message of the monitor's, which may say that a helper program did not start. */
export function helperProblem(message: string): string | undefined {
  const path = /^could not run (.+): (?:Permission denied|No such file)/s.exec(message)?.[1];
  if (path === undefined) return undefined;
  const problem = fileProblem(path);
  if (problem !== undefined || (statSync(path).mode & 0o111) !== 0) return problem;
  return `${path} has lost its execute permission. Restore that with chmod +x`;
}

export function addonProblem(path: string, error: NodeJS.ErrnoException): string | undefined {
  if (error.code === 'ERR_DLOPEN_FAILED')
    return cpuProblem(path) ?? libcProblem() ?? mountProblem(path);
  // Node may refuse an addon by its own options, and says so.
  if (error.code?.startsWith('ERR_')) return undefined;
  // A bundler's own `require` does not find even a file that exists.
  const isBundled = existsSync(path) || !existsSync(join(DIST_DIRECTORY, 'addon/load-failure.js'));
  return isBundled ? BUNDLED : fileProblem(path);
}
