// What `fetch` answers without the host: `data:` and `blob:` URLs.
import type { Fields } from '../../protocol/http';
import { type Bytes, join, percentDecode } from './http/bytes';
import type { Incoming } from './http/fetch';
import { getField } from './http/fields';

/** The Fetch standard's "data: URL processor". */
function readData(url: string): [type: string, body: Bytes] {
  const match = /^data:([^,#]*),([^#]*)/.exec(url);
  if (!match) throw new TypeError('A data: URL must have a comma.');
  const declared = (match[1] ?? '').trim();
  const type = declared.replace(/; *base64$/i, '');
  let body = percentDecode(match[2] ?? '');
  try {
    if (type !== declared) body = Uint8Array.fromBase64(engine.readUtf8(body));
  } catch (error) {
    throw error instanceof SyntaxError
      ? new TypeError('The data: URL is not valid base64.')
      : error;
  }
  const parsed = engine.use(
    'mime',
    'parseMimeType',
  )(type.startsWith(';') ? `text/plain${type}` : type);
  return [
    parsed ? engine.use('mime', 'writeMimeType')(parsed) : 'text/plain;charset=US-ASCII',
    body,
  ];
}

/** The first byte, and the one after the last. */
function readRange(header: string, size: number): [number, number] {
  const [, first = '', last = ''] =
    /^bytes[\t ]*=[\t ]*(\d*)[\t ]*-[\t ]*(\d*)$/.exec(header) ?? [];
  const start = first === '' ? Math.max(size - Number(last), 0) : Number(first);
  const end = first === '' || last === '' ? size : Math.min(Number(last) + 1, size);
  if (start >= end) throw new TypeError(`The blob has no range "${header}".`);
  return [start, end];
}

function answerBlob(method: string, url: string, range: string | null): Incoming {
  const blob = engine.use('blob', 'resolveObjectURL')(url);
  if (!blob) throw new TypeError(`fetch found no blob at ${url}`);
  if (method !== 'GET') throw new TypeError('A blob: URL can only be fetched with GET.');
  const { size, type } = blob;
  const [start, end] = range === null ? [0, size] : readRange(range, size);
  const body = join(engine.use('blob', 'contentOf')(blob.slice(start, end)).pieces);
  const fields = `\ncontent-length:${String(body.length)}\ncontent-type:${type.trim()}`;
  if (range === null) return [200, 'OK', fields, body];
  const part = `\ncontent-range:bytes ${String(start)}-${String(end - 1)}/${String(size)}`;
  return [206, 'Partial Content', fields + part, body];
}

export function answer(method: string, url: string, fields: Fields): Incoming {
  if (url.startsWith('blob:')) return answerBlob(method, url, getField(fields, 'range', ', '));
  const [type, body] = readData(url);
  return [200, 'OK', `\ncontent-type:${type}`, method === 'HEAD' ? null : body];
}
