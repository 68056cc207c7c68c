// Where a tenant's text goes in the host.
import { types } from 'node:util';
import { DonkyError } from '../base/errors';

export const LEVELS = ['log', 'info', 'debug', 'warn', 'error'] as const;
export type Level = (typeof LEVELS)[number];

/** A level with no method of its own goes to `log`, if there is one. */
export type TenantConsole = Partial<Record<Level, (line: string) => void>>;

/** The engine cuts lines at 2^20 characters, and adds a note. */
export const MAX_LINE_LENGTH = 2 ** 20 + 64;

// Control characters but tab and newline, and those that reorder the text around them.
const UNPRINTABLE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Keeps a tenant's text from steering the terminal that shows it. */
export function printable(text: string): string {
  return text
    .replaceAll('\r\n', '\n')
    .replace(
      UNPRINTABLE,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
}

/** Describes what a tenant threw. It does not look inside objects, which may be vast. */
export function describeThrown(thrown: unknown): string {
  const parts: unknown[] = types.isNativeError(thrown) ? [thrown.stack, thrown.message] : [];
  if (typeof thrown === 'bigint') return 'a BigInt';
  if (typeof thrown !== 'object' || thrown === null) parts.push(String(thrown));
  else parts.push((thrown as { message?: unknown }).message);
  const text = parts.find((part) => typeof part === 'string');
  return text?.slice(0, MAX_LINE_LENGTH) ?? 'an object that is not an Error';
}

const MAX_BACKLOG = 32 * 2 ** 20;
const LINE_OVERHEAD = 128;
// For each stream, its queue's length after our last line, and what our lines in it cost.
const backlogs = { stdout: { length: 0, cost: 0 }, stderr: { length: 0, cost: 0 } };

type Stream = keyof typeof backlogs;

/** Node queues what a pipe will not take, and cannot empty the queue during a synchronous call. */
function backlogOf(name: Stream): (typeof backlogs)[Stream] {
  const backlog = backlogs[name];
  const { writableLength } = process[name];
  if (writableLength === 0) backlog.cost = 0;
  else if (writableLength < backlog.length) backlog.cost *= writableLength / backlog.length;
  backlog.length = writableLength;
  return backlog;
}

/** Takes one tenant's lines. */
export class Printer {
  readonly #target: TenantConsole | false | undefined;
  /** Where its last line went, if that may still be congested. */
  #stream: Stream | undefined;

  constructor(target: TenantConsole | false | undefined) {
    this.#target = target;
  }

  /** Whether the tenant should wait for the reader of its last line. */
  get congested(): boolean {
    if (this.#stream && backlogOf(this.#stream).cost < MAX_BACKLOG / 4) this.#stream = undefined;
    return this.#stream !== undefined;
  }

  write(level: Level, line: string): void {
    const target = this.#target;
    if (target === undefined) this.#print(level, line);
    else if (target) (target[level] ?? target.log)?.call(target, line);
  }

  #print(level: Level, line: string): void {
    const name = (this.#stream = level === 'warn' || level === 'error' ? 'stderr' : 'stdout');
    const backlog = backlogOf(name);
    if (backlog.cost > MAX_BACKLOG) {
      throw new DonkyError(
        'ERR_DONKY_LIMIT',
        `More than 32 MiB are waiting for the host's ${name}`,
      );
    }
    const text = printable(line);
    console[level](text);
    backlog.cost += text.length + LINE_OVERHEAD;
    backlog.length = process[name].writableLength;
  }
}
