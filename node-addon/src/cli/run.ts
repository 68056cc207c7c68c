// `donky run`: one program in one tenant.
import { readFileSync } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { DonkyError } from '../base/errors';
import { CodeCache } from '../modules/code-cache';
import { partialResolver } from '../modules/npm-resolver';
import type { TenantOptions } from '../tenant/options';
import { RUN, Tenant } from '../tenant/tenant';
import { importScopeOf } from './import-scope';
import { STANDARD_STREAMS, printFailure } from './output';
import type { ProgramSettings } from './tenant-flags';

function read(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    const { errno, message } = error as NodeJS.ErrnoException;
    const reason = errno === undefined ? message : getSystemErrorMap().get(errno)?.[1];
    throw new Error(`Cannot read ${file}: ${reason ?? message}`, { cause: error });
  }
}

/** Returns the exit status. Throws if the program cannot be started. */
export async function run(
  file: string,
  options: TenantOptions,
  { root: given, cache: directory, env, args }: ProgramSettings,
): Promise<number> {
  const source = read(file);
  const { root, filename, isVisible } = importScopeOf(file, given);
  const { modules, formatOf } = partialResolver(root, isVisible, env ? undefined : []);
  const format = formatOf(filename);
  const codeCache = directory === undefined ? undefined : new CodeCache({ directory });
  let status = 0;
  const report = (thrown: unknown): void => {
    printFailure(thrown, given);
    status = 1;
  };
  const tenant = new Tenant({
    ...options,
    console: STANDARD_STREAMS,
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
