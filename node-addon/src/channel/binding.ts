// The addon's functions for channels, and the memory through which frames reach them.
// binding/channel.h explains them.
import { type DomainHandle, type Failure, type ImageHandle, binding } from '../addon/binding';
import { DIRECT_PIECE_SIZE, Slot } from '../protocol/schema';

declare const brand: unique symbol;
export interface ChannelHandle {
  readonly [brand]: 'channel';
}

export interface SnapshotHandle {
  readonly [brand]: 'snapshot';
}

type DomainConfig = { snapshot: SnapshotHandle | undefined } & Record<
  'isolation' | 'helpers' | 'keyGroup',
  string
> &
  Record<'memoryLimit' | 'threads' | 'codeKey' | 'argument' | 'spares' | 'graceNs', number>;

/** With 1 for its last argument, it works in libuv's pool. */
interface Slow<Args extends unknown[], Result> {
  (...args: [...Args, 0]): Result | Failure;
  (...args: [...Args, 1]): Promise<Result | Failure>;
}

export interface FrameBinding {
  open(
    channel: ChannelHandle,
    call: number,
    timeoutMs: number,
    turnLimitMs: number,
    turnTimeoutMs: number,
    cpuMs: number,
  ): void;
  close(channel: ChannelHandle, call: number, interrupt: number): void;
  /** The next four take the frame in the call buffer, and `run` and `next` leave one there. */
  post(channel: ChannelHandle): 0 | 1;
  run(channel: ChannelHandle): Failure | undefined;
  runInWorker(channel: ChannelHandle): Failure | undefined;
  start(channel: ChannelHandle): void;
  /** Returns a ChannelEvent. */
  next(channel: ChannelHandle): number | Failure;
  askToYield(channel: ChannelHandle): void;
  turnCpuNs(channel: ChannelHandle): number;
}

interface ChannelBinding extends FrameBinding {
  readonly callBuffer: ArrayBuffer;
  create: Slow<[ImageHandle, DomainConfig], ChannelHandle>;
  checkpoint: Slow<[ChannelHandle], 0>;
  reset: Slow<[ChannelHandle], 0>;
  snapshot: Slow<[ChannelHandle], SnapshotHandle>;
  freeSnapshot(snapshot: SnapshotHandle): void;
  dispose: Slow<[ChannelHandle], 0>;
  excuseWaits(channel: ChannelHandle): void;
  takeExcusedNs(channel: ChannelHandle): number;
  closeRings(channel: ChannelHandle): void;
  /** It is valid only while `channel` is reachable. */
  domainOf(channel: ChannelHandle): DomainHandle;
  /** A new descriptor that reads this thread's doorbell, if there is one to be had. */
  openDoorbell(): number | undefined;
  awaitDoorbell(microseconds: number): void;
  /** The ID of a domain that has an expiry. */
  takeAlarmed(): number | undefined;
}

/** A number is the size of a message in the call buffer, which any other use of that overwrites. */
export type Message = Uint8Array | number;

class CallBuffer {
  readonly native = binding() as unknown as ChannelBinding;
  readonly slots = new Float64Array(this.native.callBuffer, 0, Slot.count);
  readonly piece = Buffer.from(this.native.callBuffer, this.slots.byteLength, DIRECT_PIECE_SIZE);

  /** Puts a piece of `message` in the buffer. Returns where the next piece starts, or 0. */
  put(message: Message, offset: number, most: number): number {
    const total = typeof message === 'number' ? message : message.length;
    const size = Math.min(total - offset, most);
    this.slots[Slot.size] = size;
    this.slots[Slot.total] = total;
    if (typeof message !== 'number') {
      this.piece.set(size === total ? message : message.subarray(offset, offset + size));
    }
    return offset + size === total ? 0 : offset + size;
  }

  keep(message: Message): Uint8Array {
    return typeof message === 'number' ? Buffer.from(this.piece.subarray(0, message)) : message;
  }
}

let made: CallBuffer | undefined;

export function callBuffer(): CallBuffer {
  return (made ??= new CallBuffer());
}
