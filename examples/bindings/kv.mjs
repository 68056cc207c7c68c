// A binding in the shape of Workers KV. docs/bindings.md describes it.
import {
  integerOf,
  keyOf,
  metadataOf,
  optionsOf,
  prefixOf,
  textOf,
  valueOf,
} from './arguments.mjs';

const MB = 2 ** 20;
const MAX_VALUE_BYTES = 25 * MB;
const MAX_PENDING_BYTES = 128 * MB;
const MAX_BULK_KEYS = 100;
const MAX_LIST_KEYS = 1000;
/** The host parses JSON, and serves no other site meanwhile. */
const MAX_JSON_VALUES = 500_000;

/** @param {Buffer[]} texts */
function checkJsonSize(texts) {
  let values = 0;
  for (const text of texts) {
    for (const mark of Buffer.from(',[{')) {
      for (let at = 0; values <= MAX_JSON_VALUES && (at = text.indexOf(mark, at) + 1);) values++;
    }
  }
  if (values <= MAX_JSON_VALUES) return;
  throw new RangeError(
    `That JSON has over ${MAX_JSON_VALUES} values. Get it as text, and parse that.`,
  );
}

/** @param {Buffer} json */
const parseMetadata = (json) => (json.length > 0 ? JSON.parse(json.toString()) : null);

/**
 * Sites that are given the same `name` share its keys.
 * @param {import('./store.mjs').Store} store
 * @param {string} name
 * @param {{ quotaMb?: number, minTtl?: number }} options `minTtl` is in seconds
 */
export function kvNamespace(store, name, { quotaMb = 256, minTtl = 60 } = {}) {
  const namespace = store.namespace(name);
  /** @type {Record<string, (entry: import('./namespace.mjs').Entry) => unknown>} */
  const converters = {
    text: ({ value }) => value.toString(),
    json: ({ value }) => JSON.parse(value.toString()),
    // The buffer under it may hold other sites' replies.
    arrayBuffer: ({ value }) => new Uint8Array(value).buffer,
    stream: (entry) => namespace.streamOf(entry),
  };

  /** @param {unknown[]} given @param {unknown} options @param {string[]} types */
  async function read(given, options, types) {
    const keys = Array.from(given, keyOf);
    const { type, cacheTtl } = typeof options === 'string' ? { type: options } : optionsOf(options);
    const wanted = textOf(type ?? 'text', 'type');
    const convert = types.includes(wanted) && converters[wanted];
    if (!convert) throw new TypeError(`type must be one of ${types.join(', ')}`);
    // It allows a stale value, and there is never one.
    integerOf(cacheTtl, 'cacheTtl', 0);
    const found = await namespace.get(keys, MAX_VALUE_BYTES);
    if (!found) throw new RangeError('The values of one get() may take 25 MiB together');
    if (wanted === 'json') checkJsonSize(found.flatMap((entry) => entry?.value ?? []));
    return found.map(
      (entry) => entry && { value: convert(entry), metadata: parseMetadata(entry.metadata) },
    );
  }

  /** @param {unknown[]} keys @param {unknown} options */
  async function readMany(keys, options) {
    if (keys.length < 1 || keys.length > MAX_BULK_KEYS) {
      throw new RangeError(`get() takes from 1 to ${MAX_BULK_KEYS} keys`);
    }
    const found = await read(keys, options, ['text', 'json']);
    return new Map(found.map((entry, i) => [keyOf(keys[i]), entry]));
  }

  /** @param {unknown} key @param {unknown} options */
  async function readOne(key, options) {
    const [entry] = await read([key], options, Object.keys(converters));
    return { value: null, metadata: null, ...entry, cacheStatus: null };
  }

  return {
    /** @param {unknown} key @param {unknown} [options] */
    async get(key, options) {
      if (!Array.isArray(key)) return (await readOne(key, options)).value;
      const found = [...(await readMany(key, options))];
      return new Map(found.map(([each, entry]) => [each, entry && entry.value]));
    },

    /** @param {unknown} key @param {unknown} [options] */
    async getWithMetadata(key, options) {
      return Array.isArray(key) ? readMany(key, options) : readOne(key, options);
    },

    /** @param {unknown} given @param {unknown} value @param {unknown} [options] */
    async put(given, value, options) {
      const key = keyOf(given);
      const { metadata, expirationTtl, expiration } = optionsOf(options);
      const ttl = integerOf(expirationTtl, 'expirationTtl', minTtl);
      const soonest = Math.floor(Date.now() / 1000) + minTtl;
      const settings = {
        quota: Math.floor(quotaMb * MB),
        metadata: metadataOf(metadata),
        ttl,
        expiration: ttl ? undefined : integerOf(expiration, 'expiration', soonest, 2 ** 32),
      };
      let reserved = 0;
      try {
        const bytes = await valueOf(value, (size) => {
          if (size > MAX_VALUE_BYTES) throw new RangeError('A value may take 25 MiB');
          namespace.pendingBytes += size - reserved;
          reserved = size;
          if (namespace.pendingBytes <= MAX_PENDING_BYTES) return;
          throw new RangeError('The values of unfinished put() calls may take 128 MiB together');
        });
        if (await namespace.put(key, bytes, settings)) return;
        throw new RangeError(`The store is full: it may take ${quotaMb} MiB`);
      } finally {
        namespace.pendingBytes -= reserved;
      }
    },

    /** @param {unknown} key */
    async delete(key) {
      await namespace.delete(keyOf(key));
    },

    /** @param {unknown} [options] */
    async list(options) {
      const given = optionsOf(options);
      const prefix = prefixOf(given.prefix ?? '');
      const limit = integerOf(given.limit, 'limit', 0, MAX_LIST_KEYS) || MAX_LIST_KEYS;
      const cursor = textOf(given.cursor ?? '', 'cursor');
      const after = Buffer.from(cursor.slice(0, 1024), 'base64url').toString();
      if (
        cursor &&
        (Buffer.from(after).toString('base64url') !== cursor || !after.startsWith(prefix))
      ) {
        throw new TypeError('cursor must be from a list() with the same prefix');
      }
      const [found, last] = await namespace.list(prefix, after, limit);
      const keys = found.map(([key, metadata, expiration]) => ({
        name: key.toString(),
        ...(expiration > 0 && { expiration }),
        ...(metadata.length > 0 && { metadata: parseMetadata(metadata) }),
      }));
      const rest = last && { cursor: last.toString('base64url') };
      return { keys, list_complete: !last, ...rest, cacheStatus: null };
    },
  };
}
