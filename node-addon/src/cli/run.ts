// `donky run`: one program in one tenant.
import { existsSync, readFileSync, realpathSync, statSync, writeSync } from 'node:fs';
import { constants } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { describeThrown, printable } from '../console';
import { DonkyError } from '../errors';
import { CodeCache } from '../modules/code-cache';
import { Folder } from '../modules/folder';
import { formatIn, npmResolver } from '../modules/npm-resolver';
import type { TenantOptions } from '../options';
import { Tenant } from '../tenant';

/** The lines of a stack that are in Donky's own part of the tenant. */
const RUNTIME_FRAMES =
  /\n {4}at (?:[^\n(]{0,99} \(|async )?donky:.*|\n {4}at [\w.]{1,99} \(<anonymous>\)/g;

function read(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const { errno, message } = error as NodeJS.ErrnoException;
    const reason = errno === undefined ? message : getSystemErrorMap().get(errno)?.[1];
    throw new Error(`Cannot read ${file}: ${reason ?? message}`, { cause: error });
  }
}

/** Waits for a slow reader, as a command should. Node's own streams would queue in memory. */
function printer(fd: number): (line: string) => void {
  return (line) => {
    let bytes = Buffer.from(`${printable(line)}\n`);
    while (bytes.length > 0) {
      try {
        bytes = bytes.subarray(writeSync(fd, bytes));
      } catch (error) {
        const { code } = error as NodeJS.ErrnoException;
        if (code === 'EPIPE') process.exit(128 + constants.signals.SIGPIPE);
        if (code !== 'EAGAIN') throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
      }
    }
  };
}

/** The folder of the nearest package.json above `path`, or else its own. */
function projectOf(path: string): string {
  for (let folder = dirname(path); folder !== '/'; folder = dirname(folder)) {
    if (existsSync(join(folder, 'package.json'))) return folder;
  }
  return dirname(path);
}

/** The folder that a file's imports are confined to, and its name there. */
function locate(file: string, given: string | undefined): { root: string; filename: string } {
  // A pipe has no real path.
  const path = statSync(file).isFile() ? realpathSync(file) : resolve(basename(file));
  if (given !== undefined && !existsSync(given)) throw new Error(`There is no folder ${given}`);
  const root = given === undefined ? projectOf(path) : realpathSync(given);
  const filename = relative(root, path);
  if (filename.startsWith('../')) throw new Error(`${file} is outside ${root}`);
  return { root, filename };
}

interface Places {
  root: string | undefined;
  cacheDirectory: string | undefined;
}

/** Returns the exit status. Throws for a failure that is not the script's own error. */
export async function run(file: string, options: TenantOptions, places: Places): Promise<number> {
  const source = read(file);
  const { root, filename } = locate(file, places.root);
  const format = formatIn(new Folder(root), filename);
  const directory = places.cacheDirectory;
  const codeCache = directory === undefined ? undefined : new CodeCache({ directory });
  const [log, error] = [printer(1), printer(2)];
  let status = 0;
  const report = (thrown: unknown): void => {
    error(`Uncaught ${describeThrown(thrown).replace(RUNTIME_FRAMES, '')}`);
    status = 1;
  };
  const tenant = new Tenant({
    ...options,
    console: { log, warn: error, error },
    onUnhandledRejection: report,
    modules: npmResolver(root),
    codeCache,
  });
  try {
    await tenant.evalModule(source, { filename, format, untilIdle: true });
  } catch (thrown) {
    if (thrown instanceof DonkyError) throw thrown;
    report(thrown);
  } finally {
    tenant.dispose();
  }
  await codeCache?.flush();
  return status;
}
