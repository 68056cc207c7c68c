// `donky run`: one program in one tenant.
import { readFileSync, writeSync } from 'node:fs';
import { constants } from 'node:os';
import { getSystemErrorMap } from 'node:util';
import { type Level, WRITE_START, describeThrown, printable } from '../tenant/console';
import { DonkyError } from '../base/errors';
import { CodeCache } from '../modules/code-cache';
import { partialResolver } from '../modules/npm-resolver';
import type { TenantOptions } from '../tenant/options';
import { RUN, Tenant } from '../tenant/tenant';
import { importScopeOf } from './import-scope';

const NOT_FOUND: unknown[] = ['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND'];
const SCOPE_HINT =
  'donky: A program imports only from its own folder and node_modules, unless --root names a folder';

function read(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    const { errno, message } = error as NodeJS.ErrnoException;
    const reason = errno === undefined ? message : getSystemErrorMap().get(errno)?.[1];
    throw new Error(`Cannot read ${file}: ${reason ?? message}`, { cause: error });
  }
}

/** Waits for a slow reader, as a command should. Node's own streams would queue in memory. */
function printer(fd: number): (text: string, end?: string) => void {
  return (text, end = '\n') => {
    let bytes = Buffer.from(printable(text) + end);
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

export interface RunSettings {
  root: string | undefined;
  cache: string | undefined;
  /** For the program's `process`. Undefined without `nodeCompat`. */
  env: Record<string, string | undefined> | undefined;
  args: string[];
}

/** Returns the exit status. Throws if the program cannot be started. */
export async function run(
  file: string,
  options: TenantOptions,
  { root: given, cache: directory, env, args }: RunSettings,
): Promise<number> {
  const source = read(file);
  const { root, filename, isVisible } = importScopeOf(file, given);
  const { modules, formatOf } = partialResolver(root, isVisible, env ? undefined : []);
  const format = formatOf(filename);
  const codeCache = directory === undefined ? undefined : new CodeCache({ directory });
  const [log, error] = [printer(1), printer(2)];
  const output = {
    log,
    warn: error,
    error,
    [WRITE_START](level: Level, text: string): void {
      (level === 'error' ? error : log)(text, '');
    },
  };
  let status = 0;
  const report = (thrown: unknown): void => {
    if (thrown instanceof DonkyError) error(`donky: ${thrown.message} (${thrown.code})`);
    else error(`Uncaught ${describeThrown(thrown)}`);
    const isMissing =
      thrown instanceof Error && 'code' in thrown && NOT_FOUND.includes(thrown.code);
    if (isMissing && given === undefined) error(SCOPE_HINT);
    status = 1;
  };
  const tenant = new Tenant({
    ...options,
    console: output,
    onUnhandledRejection: report,
    modules,
    codeCache,
    nodeCompat: env ? { env, argv: [`/${filename}`, ...args] } : false,
  });
  try {
    const exitCode = await tenant[RUN](source, filename, format);
    if (typeof exitCode === 'number') status ||= exitCode & 255;
  } catch (thrown) {
    if (thrown instanceof DonkyError && thrown.exitCode !== undefined)
      status ||= thrown.exitCode & 255;
    else report(thrown);
  } finally {
    tenant.dispose();
  }
  await codeCache?.flush();
  return status;
}
