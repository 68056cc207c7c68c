// `donky run`: one script in one tenant.
import { readFileSync, writeSync } from 'node:fs';
import { constants } from 'node:os';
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

/** Returns the exit status. Throws for a failure that is not the script's own error. */
export function run(file: string, options: TenantOptions): number {
  const source = read(file);
  const [log, error] = [printer(1), printer(2)];
  let status = 0;
  const report = (thrown: unknown): void => {
    error(`Uncaught ${describeThrown(thrown)}`);
    status = 1;
  };
  const tenant = new Tenant({
    ...options,
    console: { log, warn: error, error },
    onUnhandledRejection: report,
  });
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
