// The standard output and error of a server, which never waits for their readers.
import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { outputOf } from '../../serve/line-output';

const STREAMS = ['stdout', 'stderr'] as const;
/** At the exit, a reader that takes nothing for this long loses the rest. */
export const STALL_MS = 2000;
const MAX_LINE_BYTES = 2 ** 20;
const NEWLINE = Buffer.from('\n');

/** Passes on whole lines only, so that several writers can share one output. */
export class LineBuffer {
  #parts: Buffer[] = [];
  #bytes = 0;

  constructor(private readonly name: (typeof STREAMS)[number]) {}

  write(bytes: Buffer): void {
    const end = bytes.lastIndexOf(NEWLINE) + 1;
    if (end > 0) {
      outputOf(this.name).write(Buffer.concat([...this.#parts, bytes.subarray(0, end)]));
      [this.#parts, this.#bytes] = [[], 0];
    }
    if (end < bytes.length) this.#parts.push(bytes.subarray(end));
    this.#bytes += bytes.length - end;
    if (this.#bytes > MAX_LINE_BYTES) this.endLine();
  }

  endLine(): void {
    if (this.#bytes > 0) this.write(NEWLINE);
  }
}

const buffers: LineBuffer[] = [];

/** Makes what anything in this process prints, such as the bindings module, go the log's way. */
export function guardStdio(): void {
  const terminals = [0, 1, 2].filter(isatty);
  // At its exit Node 20 restores a terminal's settings, and aborts if the terminal has hung up.
  process.on('exit', () => {
    for (const fd of terminals) if (!isatty(fd)) closeSync(fd);
  });
  for (const name of STREAMS) {
    const buffer = new LineBuffer(name);
    buffers.push(buffer);
    process[name].write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
      const encoding = typeof rest[0] === 'string' ? (rest[0] as BufferEncoding) : undefined;
      buffer.write(typeof chunk === 'string' ? Buffer.from(chunk, encoding) : Buffer.from(chunk));
      const done = rest.at(-1);
      if (typeof done === 'function') process.nextTick(done);
      return true;
    };
  }
}

/** Ends the process, whatever handles are open, once its lines are written or `limitMs` have passed. */
export async function exit(status: number, limitMs = STALL_MS): Promise<never> {
  for (const buffer of buffers) buffer.endLine();
  await Promise.all(STREAMS.map((name) => outputOf(name).flush(STALL_MS, limitMs)));
  process.exit(status);
}
