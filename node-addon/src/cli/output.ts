// What `donky run` and `donky repl` print for their tenant.
import { writeSync } from 'node:fs';
import { constants } from 'node:os';
import { DonkyError } from '../base/errors';
import { placeOf } from '../channel/place';
import { type Level, WRITE_START, describeThrown, printable } from '../tenant/console';

const NOT_FOUND: unknown[] = ['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND'];
const SCOPE_HINT =
  'donky: A program imports only from its own folder and node_modules, unless --root names a folder';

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

const [log, error] = [printer(1), printer(2)];

/** A tenant's `console` option. */
export const STANDARD_STREAMS = {
  log,
  warn: error,
  error,
  [WRITE_START](level: Level, text: string): void {
    (level === 'error' ? error : log)(text, '');
  },
};

/** `root` is the folder of `--root`, if there is one. */
export function printFailure(thrown: unknown, root: string | undefined): void {
  if (thrown instanceof DonkyError)
    error(`donky: ${thrown.message} (${thrown.code})${placeOf(thrown) ?? ''}`);
  else error(`Uncaught ${describeThrown(thrown)}`);
  const isMissing = thrown instanceof Error && 'code' in thrown && NOT_FOUND.includes(thrown.code);
  if (isMissing && root === undefined) error(SCOPE_HINT);
}

/** For a failure of the command itself. */
export function describeFailure(thrown: unknown): string {
  const code = thrown instanceof DonkyError ? ` (${thrown.code})` : '';
  return printable(`donky: ${(thrown as Error).message}${code}`);
}
