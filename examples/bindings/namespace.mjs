// The entries of one namespace, as store.lua keeps them.
import { randomBytes } from 'node:crypto';

const SMALL_BYTES = 2 ** 17;
/** An entry's version and metadata. */
const MAX_HEAD_BYTES = 1100;
const MAX_STREAM_BYTES = 64 * 2 ** 20;

/**
 * @typedef {(large: boolean, ...args: (string | Buffer)[]) => Promise<unknown>} Run
 * @typedef {{ key: string, version: string, metadata: Buffer, value: Buffer, start: number }} Entry
 */

/** @param {string} key @param {Buffer} bytes @returns {Entry} */
function parseEntry(key, bytes) {
  const first = bytes.indexOf('\n');
  const start = bytes.indexOf('\n', first + 1) + 1;
  const version = bytes.toString('latin1', 0, first);
  const metadata = bytes.subarray(first + 1, start - 1);
  return { key, version, metadata, value: bytes.subarray(start), start };
}

export class Namespace {
  /** Of the values that the host holds until Redis has them. */
  pendingBytes = 0;
  /** Of those that it holds until a site has read them. */
  #streamBytes = 0;
  #run;

  /** @param {Run} run */
  constructor(run) {
    this.#run = run;
  }

  /**
   * Gives null if the values together are larger than `maxBytes`, by more than their heads could be.
   * @param {string[]} keys @param {number} maxBytes
   */
  async get(keys, maxBytes) {
    const found = /** @type {(Buffer | null)[] | null} */ (
      (await this.#run(false, 'get', String(SMALL_BYTES), ...keys)) ??
        (await this.#run(true, 'get', String(maxBytes + keys.length * MAX_HEAD_BYTES), ...keys))
    );
    return found && found.map((bytes, i) => bytes && parseEntry(keys[i] ?? '', bytes));
  }

  /**
   * A site may keep thousands of streams unread. So the host holds their values only while there is
   * room, and any further stream reads its value from Redis again, a chunk at a time.
   * @param {Entry} entry
   */
  streamOf({ key, version, value, start }) {
    const { length } = value;
    let held = this.#streamBytes + length <= MAX_STREAM_BYTES ? new Uint8Array(value) : undefined;
    this.#streamBytes += held?.length ?? 0;
    const release = () => {
      this.#streamBytes -= held?.length ?? 0;
      held = undefined;
    };
    let at = 0;
    /** @param {ReadableStreamDefaultController} controller */
    const pull = async (controller) => {
      const end = Math.min(at + SMALL_BYTES, length);
      const chunk =
        held?.subarray(at, end) ??
        (await this.#run(false, 'range', key, version, `${start + at}`, `${start + end - 1}`));
      if (!chunk) throw new Error('The value has changed while its stream was being read');
      if (end > at) controller.enqueue(chunk);
      if ((at = end) < length) return;
      release();
      controller.close();
    };
    return new ReadableStream({ pull, cancel: release }, { highWaterMark: 0 });
  }

  /**
   * Gives false if the namespace would grow past `quota` bytes. `ttl` comes before `expiration`.
   * @param {string} key @param {Buffer} value
   * @param {{ quota: number, metadata: string, ttl: number | undefined, expiration: number | undefined }} options
   */
  async put(key, value, { quota, metadata, ttl, expiration }) {
    const head = Buffer.from(`${randomBytes(12).toString('base64')}\n${metadata}\n`);
    const times = [String(ttl ?? ''), String(expiration ?? '')];
    const args = [String(quota), key, Buffer.concat([head, value]), ...times];
    return (await this.#run(value.length > SMALL_BYTES, 'put', ...args)) === 1;
  }

  /** @param {string} key */
  async delete(key) {
    await this.#run(false, 'delete', key);
  }

  /** @param {string} prefix @param {string} after a key with that prefix, or '' @param {number} limit */
  async list(prefix, after, limit) {
    return /** @type {[[key: Buffer, metadata: Buffer, expiration: number][], last: Buffer | null]} */ (
      await this.#run(false, 'list', prefix, after, String(limit))
    );
  }
}
