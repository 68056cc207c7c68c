// What the host keeps on its way from an engine to one client, charged to the tenant's account.
import { type Account, RECORD_BYTES } from '../channel/account';

export interface Client {
  /** It calls `done` when the text has left the host, or never will. */
  send(text: string, done: () => void): void;
  /** Ends the connection, and then the session. */
  close(reason: string): void;
}

/** Beyond this, the engine waits for the client. */
const HIGH_WATER_BYTES = 2 ** 20;
/** A client that reads nothing for this long would hold the tenant for good. */
const STALL_MS = 60_000;

export class Outbox {
  /** Set while the client is behind with reading. */
  caughtUp: Promise<void> | undefined;
  #account: Account | undefined;
  #pieces: Buffer[] = [];
  #pieceBytes = 0;
  #unsentBytes = 0;
  #stall: { timer: NodeJS.Timeout; end: () => void } | undefined;
  #closed = false;

  constructor(private readonly client: Client) {}

  /** From now on, `account` pays. */
  chargeTo(account: Account | undefined): void {
    this.takePieces();
    this.#account = account;
  }

  /** Returns false if there is no room. */
  addPiece(bytes: ArrayBuffer): boolean {
    const cost = bytes.byteLength + RECORD_BYTES;
    if (!this.#charge(cost)) return false;
    this.#pieces.push(Buffer.from(bytes));
    this.#pieceBytes += cost;
    return true;
  }

  /** Whether the pieces are of a response, and not of an event. */
  get hasResponse(): boolean {
    return this.#pieces[0]?.toString('latin1', 0, 6) === '{"id":';
  }

  takePieces(): string {
    this.#account?.release(this.#pieceBytes);
    this.#pieceBytes = 0;
    return Buffer.concat(this.#pieces.splice(0)).toString();
  }

  write(text: string): void {
    const account = this.#account;
    const cost = Buffer.byteLength(text) + RECORD_BYTES;
    if (!this.#charge(cost)) return;
    this.#unsentBytes += cost;
    if (this.#unsentBytes > HIGH_WATER_BYTES) this.#fallBehind();
    this.client.send(text, () => {
      account?.release(cost);
      this.#unsentBytes -= cost;
      this.#stall?.timer.refresh();
      if (this.#unsentBytes <= HIGH_WATER_BYTES / 2) this.#catchUp();
    });
  }

  close(): void {
    this.#closed = true;
    this.chargeTo(undefined);
    this.#catchUp();
  }

  /** Disconnects the client. */
  drop(reason: string): void {
    this.close();
    // The tenant may be in the middle of a call to the host.
    queueMicrotask(() => {
      this.client.close(reason);
    });
  }

  #charge(bytes: number): boolean {
    if (this.#closed) return false;
    const fits = this.#account?.fits(bytes) ?? true;
    if (fits) this.#account?.charge(bytes);
    else this.drop("The messages for this client do not fit in the tenant's memory limit");
    return fits;
  }

  #fallBehind(): void {
    this.caughtUp ??= new Promise((end) => {
      const timer = setTimeout(this.drop.bind(this, 'The client has stopped reading'), STALL_MS);
      this.#stall = { timer, end };
    });
  }

  #catchUp(): void {
    clearTimeout(this.#stall?.timer);
    this.#stall?.end();
    this.caughtUp = this.#stall = undefined;
  }
}
