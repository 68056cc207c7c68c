// The server's records. A tenant's text is only ever the value of `message`.
import { isMainThread } from 'node:worker_threads';
import { now } from '../base/clock';
import { DonkyError } from '../base/errors';
import { placeOf } from '../channel/place';
import { describeThrown, printable } from '../tenant/console';
import { outputOf } from './line-output';

export interface LogRecord {
  time: string;
  level: 'debug' | 'info' | 'warn' | 'error';
  event:
    | 'request'
    | 'console'
    | 'error'
    | 'start'
    | 'stop'
    | 'dropped'
    | 'listening'
    | 'draining'
    | 'scheduled'
    | 'warm-up';
  tenant?: string;
  message?: string;
  [field: string]: unknown;
}

export type Log = (level: LogRecord['level'], event: LogRecord['event'], fields: object) => void;

const MAX_MESSAGE_LENGTH = 2 ** 14;
const MAX_THREAD_BACKLOG = 16 * 2 ** 20;
/** For one tenant, in one second. */
const MAX_LINES = 1000;
const MAX_CHARACTERS = 2 ** 20;

/** A reader that is slow or gone loses lines, and is told how many, rather than stop the server. */
export function printRecord(record: LogRecord): void {
  const line = printable(JSON.stringify(record));
  // A thread's standard output is a message to the main thread.
  if (isMainThread) outputOf('stdout').write(Buffer.from(`${line}\n`));
  else if (process.stdout.writableLength < MAX_THREAD_BACKLOG) console.log(line);
  else throw new Error('The main thread is behind');
}

/** A record is lost if `sink` throws or rejects. It is told how many when it next takes one. */
export function logTo(sink: (record: LogRecord) => unknown): Log {
  let lost = 0;
  const send = (record: LogRecord, lines: number): void => {
    try {
      const result = sink(record);
      if (result instanceof Promise) result.then(tellLoss, () => (lost += lines));
      else tellLoss();
    } catch {
      lost += lines;
    }
  };
  const tellLoss = (): void => {
    if (lost === 0) return;
    const lines = lost;
    lost = 0;
    send({ time: new Date().toISOString(), level: 'warn', event: 'dropped', lines }, lines);
  };
  return (level, event, fields) => {
    send({ time: new Date().toISOString(), level, event, ...fields }, 1);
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
