// The server's records. A tenant's text is only ever the value of `message`.
import { now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { placeOf } from '../channel/place';
import { describeThrown, printable } from '../tenant/console';

export interface LogRecord {
  time: string;
  level: 'debug' | 'info' | 'warn' | 'error';
  event: 'request' | 'console' | 'error' | 'start' | 'stop' | 'dropped' | 'listening' | 'draining';
  tenant?: string;
  message?: string;
  [field: string]: unknown;
}

export type Log = (level: LogRecord['level'], event: LogRecord['event'], fields: object) => void;

const MAX_MESSAGE_LENGTH = 2 ** 14;
const MAX_BACKLOG = 16 * 2 ** 20;
/** For one tenant, in one second. */
const MAX_LINES = 1000;
const MAX_CHARACTERS = 2 ** 20;

let unwritten = 0;

/** A slow reader loses lines, and is told how many, rather than fill the server's memory. */
export function printRecord(record: LogRecord): void {
  if (process.stdout.writableLength > MAX_BACKLOG) {
    unwritten++;
    return;
  }
  const lines = unwritten;
  unwritten = 0;
  if (lines > 0) printRecord({ time: record.time, level: 'warn', event: 'dropped', lines });
  process.stdout.write(`${printable(JSON.stringify(record))}\n`);
}

export function logTo(sink: (record: LogRecord) => void): Log {
  return (level, event, fields) => {
    sink({ time: new Date().toISOString(), level, event, ...fields });
  };
}

/** For the lines that a tenant can cause at will. */
export class RateLimitedLog {
  #windowEnd = 0;
  #lines = 0;
  #characters = 0;
  #dropped = 0;

  constructor(private readonly log: Log) {}

  write(level: LogRecord['level'], event: LogRecord['event'], text: string, fields?: object): void {
    if (now() >= this.#windowEnd) {
      this.#windowEnd = now() + 1000;
      this.#lines = this.#characters = 0;
    }
    const message = text.slice(0, MAX_MESSAGE_LENGTH);
    this.#characters += message.length;
    if (++this.#lines <= MAX_LINES && this.#characters <= MAX_CHARACTERS) {
      this.log(level, event, { ...fields, message });
    } else if (this.#dropped++ === 0) {
      setTimeout(() => {
        this.log('warn', 'dropped', { lines: this.#dropped });
        this.#dropped = 0;
      }, this.#windowEnd - now()).unref();
    }
  }

  writeError(error: unknown): void {
    const code = error instanceof DonkyError ? error.code : undefined;
    const message =
      error instanceof DonkyError ? error.message + (placeOf(error) ?? '') : describeThrown(error);
    this.write('error', 'error', message, { code });
  }
}
