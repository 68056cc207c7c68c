// Where a tenant's text goes in the host.
import { DonkyError } from '../base/errors';
import { placeOf } from '../channel/place';
import { describe } from '../values/describe';

export const LEVELS = ['log', 'info', 'debug', 'warn', 'error'] as const;
export type Level = (typeof LEVELS)[number];

/** A level with no method of its own goes to `log`, if there is one. */
export type TenantConsole = Partial<Record<Level, (line: string) => void>>;

/** @internal A console with this method gets the start of a line there, and not as a whole line. */
export const WRITE_START = Symbol('write the start of a line');
type Target = TenantConsole & { [WRITE_START]?: (level: Level, text: string) => void };

/** The engine cuts lines at 2^20 characters, and adds a note. */
export const MAX_LINE_LENGTH = 2 ** 20 + 64;

/** Control characters but tab and newline, and those that reorder the text around them. */
const isUnprintable = (code: number): boolean =>
  code < 0xa0
    ? code >= 0x7f || (code < 0x20 && code !== 0x09 && code !== 0x0a)
    : (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

/**
 * Keeps a tenant's text from steering the terminal that shows it. It is cut after `maxEscapes`.
 * A regular expression's `replace` would take ten times as long where most characters match.
 */
export function printable(text: string, maxEscapes = text.length): string {
  if (!/[^\t\n -~\xa0-\u1fff\u2070-\uffff]/.test(text)) return text;
  const out = new Uint16Array(text.length + 5 * Math.min(maxEscapes, text.length));
  let [read, written] = [0, 0];
  for (; read < text.length; read++) {
    const code = text.charCodeAt(read);
    if (!isUnprintable(code)) out[written++] = code;
    else if (code !== 0x0d || !text.startsWith('\n', read + 1)) {
      if (maxEscapes-- === 0) break;
      out[written++] = 0x5c;
      out[written++] = 0x75;
      for (let shift = 12; shift >= 0; shift -= 4) {
        out[written++] = '0123456789abcdef'.charCodeAt((code >> shift) & 15);
      }
    }
  }
  const note = read < text.length ? `... ${String(text.length - read)} more characters` : '';
  return Buffer.from(out.buffer, 0, 2 * written).toString('utf16le') + note;
}

/** Describes what a tenant threw, with its cause and its fields. */
export function describeThrown(thrown: unknown): string {
  // The host's own frames would say nothing of the script.
  if (thrown instanceof DonkyError)
    return `${thrown.name}: ${thrown.message}${placeOf(thrown) ?? ''}`;
  return describe(thrown, MAX_LINE_LENGTH);
}

/** An escape is six characters, and printing a million would hold the event loop for 60 ms. */
const MAX_ESCAPES = 2 ** 16;
/** Node encodes all of a stream's queue at once, so a tenant that can wait keeps the queue short. */
const CONGESTED = 2 ** 21;
const MAX_BACKLOG = 32 * 2 ** 20;
const LINE_OVERHEAD = 128;
type Stream = 'stdout' | 'stderr';
// For each stream, its queue's length after our last line, and what our lines in it cost.
const backlogs = { stdout: { length: 0, cost: 0 }, stderr: { length: 0, cost: 0 } };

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
  /** Where its last line went, if that may still be congested. */
  #stream: Stream | undefined;

  constructor(private readonly target: TenantConsole | false | undefined) {}

  /** Whether the tenant should wait for the reader of its last line. */
  get congested(): boolean {
    if (this.#stream && backlogOf(this.#stream).cost < CONGESTED) this.#stream = undefined;
    return this.#stream !== undefined;
  }

  /** A line is `unfinished` if the script wrote no newline after it, as process.stdout can. */
  write(level: Level, line: string, unfinished = false): void {
    const target = this.target as Target | false | undefined;
    if (target === undefined) this.#print(level, line, unfinished);
    else if (target && unfinished && target[WRITE_START]) target[WRITE_START](level, line);
    else if (target) (target[level] ?? target.log)?.call(target, line);
  }

  #print(level: Level, line: string, unfinished: boolean): void {
    const name = (this.#stream = level === 'warn' || level === 'error' ? 'stderr' : 'stdout');
    const backlog = backlogOf(name);
    if (backlog.cost > MAX_BACKLOG) {
      const message = `More than 32 MiB are waiting for the host's ${name}`;
      throw new DonkyError('ERR_DONKY_LIMIT', message);
    }
    const text = printable(line, MAX_ESCAPES);
    if (unfinished) process[name].write(text);
    else console[level](text);
    backlog.cost += text.length + LINE_OVERHEAD;
    backlog.length = process[name].writableLength;
  }
}
