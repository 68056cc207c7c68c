// A connection to Redis on which no command waits long: not while Redis is down, nor if it hangs.
import { RESP_TYPES, createClient } from 'redis';

const RETRY_MS = 250;
const AS_BUFFERS = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } };

export class Connection {
  #url;
  #timeoutMs;
  #client;
  #closed = false;
  /** The last failure that was printed, so that an outage is one line. */
  #reported = '';

  /** @param {string} url @param {number} timeoutMs for one command */
  constructor(url, timeoutMs) {
    this.#url = url;
    this.#timeoutMs = timeoutMs;
    this.#client = this.#connect();
  }

  /** Settles once the first attempt to connect has succeeded or failed. Call it at once. */
  attempted() {
    return new Promise((resolve) => {
      this.#client.once('ready', resolve).once('error', resolve);
      setTimeout(resolve, RETRY_MS * 8).unref();
    });
  }

  /**
   * Its errors say nothing of Redis, because sites see them. The cause goes to the standard error.
   * @param {(string | Buffer)[]} command
   * @returns {Promise<unknown>}
   */
  async send(command) {
    const client = this.#client;
    const timer = setTimeout(() => this.#replace(client), this.#timeoutMs);
    try {
      return await client.sendCommand(command, AS_BUFFERS);
    } catch (error) {
      if (client.isReady) this.#report(error);
    } finally {
      clearTimeout(timer);
    }
    throw new Error('The store is unavailable');
  }

  close() {
    this.#closed = true;
    if (this.#client.isOpen) this.#client.destroy();
  }

  #connect() {
    const client = createClient({
      url: this.#url,
      disableOfflineQueue: true,
      // The client's own limit would fail a large value that is only waiting for its turn.
      commandOptions: { timeout: 0 },
      socket: { reconnectStrategy: RETRY_MS },
    });
    /** @type {NodeJS.Timeout | undefined} */
    let greeting;
    client.on('connect', () => {
      clearTimeout(greeting);
      greeting = setTimeout(() => this.#replace(client), this.#timeoutMs).unref();
    });
    client.on('ready', () => {
      clearTimeout(greeting);
      this.#reported = '';
    });
    client.on('error', (error) => this.#report(error));
    // It rejects only if the client is destroyed first.
    client.connect().catch(() => undefined);
    return client;
  }

  /**
   * Fails all that waits behind a command that has had no answer, and frees what that holds.
   * @param {{ destroy(): void }} client
   */
  #replace(client) {
    if (client !== this.#client || this.#closed) return;
    this.#report(new Error(`no answer in ${this.#timeoutMs} ms`));
    client.destroy();
    this.#client = this.#connect();
  }

  /** @param {unknown} error */
  #report(error) {
    const message = `Redis: ${error}`;
    if (message !== this.#reported) console.error(message);
    this.#reported = message;
  }
}
