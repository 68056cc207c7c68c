// Sends text to the host, a line at a time.
import { Service } from '../../../protocol/schema';
import { MAX_LINE_LENGTH, toLine } from './line';

export type Level = 'log' | 'info' | 'debug' | 'warn' | 'error';
type Stream = 'log' | 'error';

const emit = engine.hostFunction(Service.console);

/** What has been written to each of process's streams since its last newline. */
const held = { log: '', error: '' };
/** The count of stops when a flush was queued. A stop empties the queue. */
let queuedAt = -1;

function take(stream: Stream): string {
  const text = held[stream];
  if (text !== '') held[stream] = '';
  return text;
}

interface Output {
  write(text: string): unknown;
}

/** Those of process's streams that a script has asked for, each with the `write` that it began with. */
const outputs: Record<Stream, { output: Output; original: unknown } | undefined> = {
  log: undefined,
  error: undefined,
};

/** While a script has replaced the `write` of `output`, the console's lines go there, as in Node. */
export function watchOutput(stream: Stream, output: Output, original: unknown): void {
  outputs[stream] = { output, original };
}

export function writeLine(level: Level, text: string, indent: string): void {
  const stream = level === 'warn' || level === 'error' ? 'error' : 'log';
  const watched = outputs[stream];
  if (watched && watched.output.write !== watched.original) {
    watched.output.write(`${toLine(text, indent, '')}\n`);
  } else {
    emit(level, toLine(text, indent, take(stream)));
  }
}

/** Sends the lines that are unfinished. */
export function flush(): void {
  queuedAt = -1;
  for (const stream of ['log', 'error'] as const) {
    if (held[stream] !== '') emit(stream, take(stream), true);
  }
}

/** For process.stdout and process.stderr. A line of any length arrives whole, in pieces if need be. */
export function write(stream: Stream, text: string): void {
  const lines = text.split('\n');
  lines.forEach((piece, index) => {
    let line = take(stream) + piece;
    while (line.length > MAX_LINE_LENGTH) {
      const end = MAX_LINE_LENGTH - Number((line.codePointAt(MAX_LINE_LENGTH - 1) ?? 0) > 0xffff);
      emit(stream, line.slice(0, end), true);
      line = line.slice(end);
    }
    if (index < lines.length - 1) emit(stream, line);
    else held[stream] = line;
  });
  if (held[stream] === '' || queuedAt === engine.stopCount()) return;
  queuedAt = engine.stopCount();
  // A tick that a promise job queues runs when there are no more of those jobs.
  queueMicrotask(() => {
    engine.nextTick(flush);
  });
}
