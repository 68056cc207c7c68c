// Turns a client's bytes into events, no faster than its tenant takes them. The bytes are hostile.
import type { Duplex } from 'node:stream';
import { Queue } from '../base/queue';
import type { Closing } from '../protocol/websocket';
import { PART_BYTES, type Receiver, closeCodeOf, heldBy, newReceiver } from './framing';
import type { Holder, Intake } from './intake';

/** A packet may hold ten thousand frames, so it is parsed this much at a time. */
const SLICE_BYTES = 4096;

export type Incoming = string | ArrayBuffer | Closing | { error: string };

interface Listener {
  /** `take` has something to give. */
  onEvent: () => void;
  onPing(data: Buffer): void;
  /** The client has broken the protocol or a limit. */
  onError(code: number, message: string): void;
  /** The client will send no more frames. It is `abrupt` if there was no Close frame. */
  onEnd(abrupt: boolean): void;
}

export class Reader implements Holder {
  /** Set whenever bytes arrive. */
  heard = true;
  /** Whether it is the host that keeps the client waiting. */
  paused = false;
  /** Undefined once no more frames are wanted. */
  #receiver: Receiver | undefined;
  /** What has been read from the socket, and not parsed. */
  #rest: Buffer | undefined;
  readonly #events = new Queue<[Incoming, bytes: number]>();
  /** For the events in the queue, and for the one on its way to the tenant. */
  #queuedBytes = 0;
  #takenBytes = 0;
  #resting = false;
  #ended = false;

  constructor(
    private readonly socket: Duplex,
    private readonly intake: Intake,
    private readonly listener: Listener,
  ) {
    this.#receiver = newReceiver(intake.maxMessageBytes)
      .on('message', (data: Buffer | ArrayBuffer) => {
        const event = data instanceof ArrayBuffer ? data : data.toString();
        const isWide = typeof event === 'string' && event.length < data.byteLength;
        this.#push(event, isWide ? 2 * event.length : data.byteLength);
      })
      .on('ping', (data: Buffer) => {
        listener.onPing(data);
        this.resume();
      })
      .on('pong', this.resume.bind(this))
      .on('conclude', (code: number, reason: Buffer) => {
        this.#stop([code, reason.toString()]);
      })
      // `#parse` has dealt with it.
      .on('error', () => undefined);
    const end = (): void => {
      this.#ended = true;
      this.#pull();
    };
    socket.on('readable', this.#pull.bind(this)).on('end', end).on('close', end);
  }

  /** Whether the client has sent its last frame. */
  get done(): boolean {
    return !this.#receiver;
  }

  get hasEvent(): boolean {
    return this.#events.size > 0;
  }

  /** The tenant has finished with the event that it took last, so the client is read on. */
  release(): void {
    if (this.#takenBytes > 0) this.intake.finish(this);
    this.#takenBytes = 0;
    this.#pull();
  }

  take(): Incoming | undefined {
    const [event, bytes = 0] = this.#events.shift() ?? [];
    this.#queuedBytes -= bytes;
    this.#takenBytes = bytes;
    return event;
  }

  /** Reads on after the event loop has had a turn. Nothing else slows a flood of pings. */
  resume(): void {
    if (this.#resting) return;
    this.#resting = true;
    setImmediate(() => {
      this.#resting = false;
      this.#pull();
    });
  }

  /** Drops the message that the client has begun, and all that follows. */
  refuse(code: number, message: string): void {
    this.listener.onError(code, message);
    this.#stop({ error: message });
    this.resume();
  }

  /** The tenant will take no more. Later bytes are read, and dropped. */
  discard(): void {
    while (this.#events.shift());
    this.#queuedBytes = this.#takenBytes = 0;
    this.#receiver = undefined;
    this.#pull();
  }

  #pull(): void {
    const before = this.#events.size;
    this.#count();
    while (!(this.paused = !this.#mayRead())) {
      const chunk = this.#rest ?? (this.socket.read() as Buffer | null);
      if (!chunk) {
        if (this.#ended) this.#stop(undefined);
        break;
      }
      this.heard = true;
      this.#rest =
        this.#receiver && chunk.length > SLICE_BYTES ? chunk.subarray(SLICE_BYTES) : undefined;
      if (this.#receiver) this.#parse(this.#receiver, chunk.subarray(0, SLICE_BYTES));
      this.#count();
    }
    if (this.#events.size > before) queueMicrotask(this.listener.onEvent);
  }

  #mayRead(): boolean {
    if (!this.#receiver) return true;
    return (
      this.#events.size + this.#takenBytes === 0 && !this.#resting && this.intake.mayRead(this)
    );
  }

  #parse(receiver: Receiver, slice: Buffer): void {
    receiver.write(slice);
    const error = receiver.errored;
    if (error) this.refuse(closeCodeOf(error), error.message);
  }

  #count(): void {
    const partial = this.#receiver ? heldBy(this.#receiver) + (this.#rest?.length ?? 0) : 0;
    this.intake.set(this, partial + this.#queuedBytes + this.#takenBytes);
  }

  #push(event: Incoming, bytes: number): void {
    this.#events.push([event, bytes + PART_BYTES]);
    this.#queuedBytes += bytes + PART_BYTES;
  }

  #stop(last: Incoming | undefined): void {
    if (!this.#receiver) return;
    this.#receiver = undefined;
    if (last) this.#push(last, 0);
    this.listener.onEnd(!last);
    queueMicrotask(this.listener.onEvent);
  }
}
