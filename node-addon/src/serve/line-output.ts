// Writes lines to the standard output or error, and never waits for the reader. Node's own streams
// block on a terminal, and on a pipe that a child process has inherited. They also queue without
// bound, and end the process when a write fails.
import { fstatSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../base/clock';

const MAX_BACKLOG_BYTES = 16 * 2 ** 20;
/** What a chunk in the backlog takes beside its bytes. */
const CHUNK_BYTES = 160;
const RETRY_MS = { least: 1, most: 50, afterFailure: 1000 };
const NEWLINE = 10;

/** Node has no public way to say whether a descriptor blocks. A file's stream has no handle. */
type StandardStream = NodeJS.WriteStream & {
  fd: number;
  _handle?: { setBlocking?(blocking: boolean): number };
};

interface Chunk {
  bytes: Buffer;
  written: number;
  /** Set if the chunk is a `dropped` record: the lines that it tells of. */
  tells?: number;
  next?: Chunk;
}

function countLines(bytes: Buffer, from = 0): number {
  let lines = 0;
  for (let at = from; (at = bytes.indexOf(NEWLINE, at) + 1) > 0;) lines++;
  return lines;
}

export class LineOutput {
  #first: Chunk | undefined;
  #last: Chunk | undefined;
  #backlogBytes = 0;
  #lost = 0;
  /** Whether the backlog has a `dropped` record. */
  #telling = false;
  /** The rest of a line that a failure cut short, and the size of the file at that time. */
  #torn: { bytes: Buffer; fileSize: number } | undefined;
  #retry: NodeJS.Timeout | undefined;
  #retryMs = RETRY_MS.least;
  #retryAfterFailure: NodeJS.Timeout | undefined;
  #progress = 0;

  constructor(private readonly stream: StandardStream) {}

  /** `bytes` are whole lines. They are counted as lost if there is no room for them. */
  write(bytes: Buffer): void {
    if (this.#backlogBytes > MAX_BACKLOG_BYTES) {
      this.#lost += countLines(bytes);
      return;
    }
    this.#append({ bytes, written: 0 });
    if (!this.#retry) this.#send();
  }

  /** Waits for the backlog to be written, until the reader pauses for `stallMs` or `limitMs` pass. */
  async flush(stallMs: number, limitMs: number): Promise<void> {
    this.#tellLoss();
    const end = now() + limitMs;
    let [progress, progressAt] = [this.#progress, now()];
    while (this.#first && now() < Math.min(end, progressAt + stallMs)) {
      await sleep(5);
      if (progress !== this.#progress) [progress, progressAt] = [this.#progress, now()];
    }
  }

  #append(chunk: Chunk): void {
    if (this.#last) this.#last.next = chunk;
    else this.#first = chunk;
    this.#last = chunk;
    this.#backlogBytes += CHUNK_BYTES + chunk.bytes.length;
  }

  #appendLoss(): void {
    if (this.#lost === 0 || this.#telling) return;
    const lines = this.#lost;
    const record = { time: new Date().toISOString(), level: 'warn', event: 'dropped', lines };
    this.#append({ bytes: Buffer.from(`${JSON.stringify(record)}\n`), written: 0, tells: lines });
    [this.#lost, this.#telling] = [0, true];
  }

  #tellLoss(): void {
    this.#appendLoss();
    if (this.#first && !this.#retry) this.#send();
  }

  #send(): void {
    const { _handle: handle, isTTY } = this.stream;
    // The mode is shared with other processes, which may have changed it since the last write.
    handle?.setBlocking?.(false);
    try {
      // What the program itself has printed may end in the middle of a line.
      if (this.stream.writableLength === 0) this.#writeBacklog();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') this.#dropBacklog();
    }
    if (isTTY) handle?.setBlocking?.(true);
    if (!this.#first) return;
    this.#retry = setTimeout(() => {
      this.#retry = undefined;
      this.#retryMs = Math.min(2 * this.#retryMs, RETRY_MS.most);
      this.#send();
    }, this.#retryMs);
  }

  #writeBacklog(): void {
    const { fd } = this.stream;
    while (this.#torn) {
      const { bytes, fileSize } = this.#torn;
      // If the file has been emptied to make room, the start of the line has gone.
      if (fstatSync(fd).size < fileSize) this.#lost++;
      else this.#torn.bytes = bytes.subarray(writeSync(fd, bytes));
      if (this.#torn.bytes === bytes || this.#torn.bytes.length === 0) this.#torn = undefined;
    }
    for (let chunk; (chunk = this.#first);) {
      chunk.written += writeSync(fd, chunk.bytes, chunk.written);
      this.#progress++;
      this.#retryMs = RETRY_MS.least;
      if (chunk.written < chunk.bytes.length) continue;
      this.#first = chunk.next;
      if (!this.#first) this.#last = undefined;
      this.#backlogBytes -= CHUNK_BYTES + chunk.bytes.length;
      if (chunk.tells) this.#telling = false;
      this.#appendLoss();
    }
  }

  #dropBacklog(): void {
    for (let chunk = this.#first; chunk; chunk = chunk.next) {
      const { bytes, written, tells } = chunk;
      const end = written === 0 ? 0 : bytes.indexOf(NEWLINE, written - 1) + 1;
      if (end > written) {
        const fileSize = fstatSync(this.stream.fd).size;
        this.#torn = { bytes: bytes.subarray(written, end), fileSize };
      }
      this.#lost += countLines(bytes, end) * (tells ?? 1);
    }
    this.#first = this.#last = undefined;
    [this.#backlogBytes, this.#telling] = [0, false];
    if (this.#retryAfterFailure) return;
    this.#retryAfterFailure = setTimeout(() => {
      this.#retryAfterFailure = undefined;
      this.#tellLoss();
    }, RETRY_MS.afterFailure).unref();
  }
}

/** By the name of a stream, and by the place that it leads to. */
const outputs = new Map<string, LineOutput>();

/** If both lead to one place, they share a backlog, so that neither cuts into a line of the other. */
export function outputOf(name: 'stdout' | 'stderr'): LineOutput {
  const known = outputs.get(name);
  if (known) return known;
  const stream = process[name];
  const { dev, ino } = fstatSync(stream.fd);
  const place = `${String(dev)} ${String(ino)}`;
  const output = outputs.get(place) ?? new LineOutput(stream);
  outputs.set(place, output).set(name, output);
  return output;
}
