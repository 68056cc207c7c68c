// `donky run`: one script in one tenant.
import { readFileSync } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { describeThrown, printable } from '../console';
import { DonkyError } from '../errors';
import type { TenantOptions } from '../options';
import { Tenant } from '../tenant';

function read(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const { errno, message } = error as NodeJS.ErrnoException;
    const reason = errno === undefined ? message : getSystemErrorMap().get(errno)?.[1];
    throw new Error(`Cannot read ${file}: ${reason ?? message}`, { cause: error });
  }
}

/** Returns the exit status. Throws for a failure that is not the script's own error. */
export function run(file: string, options: TenantOptions): number {
  const source = read(file);
  let status = 0;
  const report = (thrown: unknown): void => {
    console.error(printable(`Uncaught ${describeThrown(thrown)}`));
    status = 1;
  };
  const tenant = new Tenant({ ...options, onUnhandledRejection: report });
  try {
    tenant.evalSync(source, { filename: file, discardResult: true });
  } catch (thrown) {
    if (thrown instanceof DonkyError) throw thrown;
    report(thrown);
  } finally {
    tenant.dispose();
  }
  return status;
}
