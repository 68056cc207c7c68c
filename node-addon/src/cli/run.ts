// `donky run`: one program in one tenant.
import { readFileSync } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { DonkyError } from '../base/errors';
import type * as Inspect from '../inspector/inspect';
import type { Target } from '../inspector/target';
import { CodeCache } from '../modules/code-cache';
import { partialResolver } from '../modules/npm-resolver';
import type { TenantOptions } from '../tenant/options';
import { LIFECYCLE, RUN, Tenant } from '../tenant/tenant';
import { importScopeOf } from './import-scope';
import type { InspectFlags } from './inspect-flags';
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

/** It speaks as Node does, because editors look for these lines. */
async function listen(
  tenant: Tenant,
  name: string,
  root: string,
  { breakOnStart, ...at }: InspectFlags,
): Promise<Target> {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- most runs need never load it
  const inspecting = require('../inspector/inspect') as typeof Inspect;
  const { inspector, target } = await inspecting.listen(tenant[LIFECYCLE], { ...at, name, root });
  console.error(`Debugger listening on ${inspector.url}`);
  if (breakOnStart) await inspector.waitForDebugger({ breakOnStart });
  return target;
}

/** Returns the exit status. Throws if the program cannot be started. */
export async function run(
  file: string,
  options: TenantOptions,
  { root: given, cache: directory, env, args }: ProgramSettings,
  inspect: InspectFlags | undefined,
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
  const target = inspect && (await listen(tenant, file, root, inspect));
  try {
    const exitCode = await tenant[RUN](source, filename, format);
    if (typeof exitCode === 'number') status ||= exitCode & 255;
  } catch (thrown) {
    if (thrown instanceof DonkyError && thrown.exitCode !== undefined)
      status ||= thrown.exitCode & 255;
    else report(thrown);
  }
  // Its profiles and its console are still of use. The tenant's end disconnects it too.
  if (target?.attached) {
    console.error('Waiting for the debugger to disconnect...');
    await target.waitForDetach();
  }
  tenant.dispose();
  await codeCache?.flush();
  return status;
}
