// A large buffer crosses in pieces, so that a guest needs room for the buffer and not for a message
// as well. This has those that are on their way, in either direction, during an operation.
import { HandleTable } from '../base/handle-table';
import type { Account } from '../channel/account';
import { LARGE_BYTES, PIECE_BYTES } from '../protocol/isolated-vm/buffers';
import { expect, isSize } from '../protocol/isolated-vm/peer';

interface Entry {
  bytes: Uint8Array;
  /** The guest writes it. Otherwise the guest may only read it. */
  incoming: boolean;
}

export class Pieces {
  #entries = new HandleTable<Entry>();
  #charged = 0;

  constructor(private readonly account: Account) {}

  /** Returns the number by which the guest reads it. */
  offer(bytes: Uint8Array): number {
    return this.#add(bytes.length, () => ({ bytes, incoming: false }));
  }

  /** For one that the guest has written. */
  take(id: unknown): Uint8Array {
    const { bytes } = this.#entry(id, true);
    this.#remove(id, bytes);
    return bytes;
  }

  /** The arguments are hostile. */
  serve(action: unknown, id: unknown, offset: unknown, piece: unknown): unknown {
    if (action === 'open') {
      expect(isSize(id) && id >= LARGE_BYTES);
      return this.#add(id, () => ({ bytes: new Uint8Array(id), incoming: true }));
    }
    const { bytes } = this.#entry(id, action === 'write');
    expect(isSize(offset) && offset < bytes.length);
    if (action === 'read') {
      if (offset + PIECE_BYTES >= bytes.length) this.#remove(id, bytes);
      return bytes.subarray(offset, offset + PIECE_BYTES);
    }
    expect(piece instanceof Uint8Array && offset + piece.length <= bytes.length);
    bytes.set(piece, offset);
    return undefined;
  }

  /** For when no operation is in progress. */
  clear(): void {
    if (this.#charged === 0) return;
    this.account.release(this.#charged);
    this.#charged = 0;
    this.#entries = new HandleTable(this.#entries.last);
  }

  #add(size: number, make: () => Entry): number {
    // As in isolated-vm, the isolate lives.
    if (!this.account.fits(size)) throw new RangeError('Array buffer allocation failed');
    const id = this.#entries.add(make());
    this.account.charge(size);
    this.#charged += size;
    return id;
  }

  #entry(id: unknown, incoming: boolean): Entry {
    const entry = this.#entries.get(id);
    expect(entry?.incoming === incoming);
    return entry;
  }

  #remove(id: unknown, { length }: Uint8Array): void {
    this.#entries.delete(id as number);
    this.account.release(length);
    this.#charged -= length;
  }
}
