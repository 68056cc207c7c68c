// A module whose text is its own `data:` URL.
import { compile } from './compile';
import { type Entry, entries } from './entry';
import { withCode } from './errors';

const DATA_URL = /^data:([^;,]{0,99})[^,]{0,999}?(;base64)?,([^#]*)/i;
const FORMATS = new Map<string, 'module' | 'json'>([
  ['text/javascript', 'module'],
  ['application/javascript', 'module'],
  ['application/json', 'json'],
]);

export function fromDataUrl(name: string): Entry {
  const known = entries.get(name);
  if (known) return known;
  const [, type = '', base64, data = ''] = DATA_URL.exec(name) ?? [];
  const format = FORMATS.get(type.trim().toLowerCase());
  if (!format) {
    const message = 'A data: URL can be imported only if it is JavaScript or JSON.';
    throw withCode(new RangeError(message), 'ERR_UNKNOWN_MODULE_FORMAT');
  }
  const text = decodeURIComponent(data);
  const source = base64 ? engine.readUtf8(Uint8Array.fromBase64(text)) : text;
  const entry = compile({ name, source, format, typescript: false, jsx: false });
  entries.set(name, entry);
  return entry;
}
