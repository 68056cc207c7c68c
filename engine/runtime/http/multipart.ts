// multipart/form-data: written as the HTML standard says, and read as RFC 7578 allows.
import type { Content, File } from '../blob';
import { type Bytes, percentDecode, utf8 } from './bytes';
import type { Pair } from './pairs';

export type Entry = Pair<string | File>;

/** Browsers leave a backslash as it is, so a quoted value ends at the quote that nothing follows. */
const PARAMETER = /;\s*([^\s=;]+)\s*=\s*(?:"(.*?)"\s*(?=;|$)|([^;]*))/gs;
/** For one part's headers. */
const MAX_HEAD_SIZE = 2 ** 16;
const [TAB, LF, CR, SPACE, HYPHEN] = [9, 10, 13, 32, 45];

const withCrLf = (text: string): string => text.replace(/\r\n?|\n/g, '\r\n');
const quote = (text: string): string =>
  `"${text.replace(/[\n\r"]/g, (c) => encodeURIComponent(c))}"`;
/** Clients other than browsers put a backslash before a quote. */
const unquote = (text: string): string =>
  text.replace(/%0[AD]|%22|\\"/g, (escape) =>
    escape === '\\"' ? '"' : decodeURIComponent(escape),
  );

export function encodeMultipart(entries: readonly Entry[]): Content {
  const random = new Uint8Array(16);
  engine.fillRandom(random);
  // A Blob's type is in lower case, so this must be too.
  const boundary = `----formdata-${random.toHex()}`;
  const pieces: Bytes[] = [];
  let text = '';
  for (const [name, value] of entries) {
    text += `--${boundary}\r\nContent-Disposition: form-data; name=${quote(withCrLf(name))}`;
    if (typeof value === 'string') {
      text += `\r\n\r\n${withCrLf(value)}\r\n`;
      continue;
    }
    const content = engine.use('blob', 'contentOf')(value);
    text += `; filename=${quote(engine.use('blob', 'detailsOf')(value)[0])}`;
    pieces.push(
      utf8(`${text}\r\nContent-Type: ${content.type || 'application/octet-stream'}\r\n\r\n`),
    );
    for (const piece of content.pieces) pieces.push(piece);
    text = '\r\n';
  }
  pieces.push(utf8(`${text}--${boundary}--\r\n`));
  return { pieces, type: `multipart/form-data; boundary=${boundary}` };
}

const find = (bytes: Bytes, wanted: Bytes, from: number): number =>
  engine.findBytes(bytes, wanted, from, true, false);

const malformed = (why: string): TypeError =>
  new TypeError(`The multipart body is malformed: ${why}.`);

function headersIn(head: string): Map<string, string> {
  const headers = new Map<string, string>();
  // A line that starts with a space continues the one before.
  for (const line of head.replace(/\r\n[\t ]/g, ' ').split('\r\n')) {
    const colon = line.indexOf(':');
    if (colon < 1) throw malformed('a header has no name');
    headers.set(line.slice(0, colon).trim().toLowerCase(), line.slice(colon + 1).trim());
  }
  return headers;
}

function namesIn(disposition: string): [name: string, filename: string | undefined] {
  const parameters = new Map<string | undefined, string>();
  for (const [, key, quoted, plain = ''] of disposition.matchAll(PARAMETER)) {
    parameters.set(key?.toLowerCase(), quoted ?? plain.trim());
  }
  const name = parameters.get('name');
  if (name === undefined || !/^form-data\s*;/i.test(disposition)) {
    throw malformed('a part has no Content-Disposition with form-data and a name');
  }
  const filename = parameters.get('filename');
  // RFC 8187, which .NET and older Python libraries use.
  const extended = /^utf-8'[^']*'(.*)/is.exec(parameters.get('filename*') ?? '')?.[1];
  if (extended !== undefined) return [unquote(name), engine.readUtf8(percentDecode(extended))];
  return [unquote(name), filename && unquote(filename)];
}

function fromBase64(data: Bytes): Bytes {
  try {
    return Uint8Array.fromBase64(engine.readUtf8(data));
  } catch (error) {
    throw error instanceof SyntaxError ? malformed('a part is not valid base64') : error;
  }
}

function toEntry(head: Bytes, content: Bytes): Entry {
  const headers = headersIn(engine.readUtf8(head));
  const [name, filename] = namesIn(headers.get('content-disposition') ?? '');
  const encoded = headers.get('content-transfer-encoding')?.toLowerCase() === 'base64';
  const data = encoded ? fromBase64(content) : content;
  if (filename === undefined) return [name, engine.readUtf8(data)];
  const blob = engine.use('blob', 'newBlob')([data], headers.get('content-type') ?? 'text/plain');
  return [name, engine.use('blob', 'newFile')(blob, filename)];
}

/** What comes before the first boundary and after the last is not part of the form. */
export function decodeMultipart(body: Bytes, boundary: string): Entry[] {
  if (boundary === '') throw malformed('its Content-Type has no boundary');
  const delimiter = utf8(`\r\n--${boundary}`);
  const blankLine = utf8('\r\n\r\n');

  /** If a boundary's line ends at `at`, where its CRLF is; and Infinity if it is the last. */
  const endOfLine = (at: number): number | undefined => {
    if (body[at] === HYPHEN && body[at + 1] === HYPHEN) return Infinity;
    while (body[at] === SPACE || body[at] === TAB) at++;
    return body[at] === CR && body[at + 1] === LF ? at : undefined;
  };
  const nextBoundary = (from: number): [start: number, end: number] => {
    for (let start; (start = find(body, delimiter, from)) >= 0; from = start + 1) {
      const end = endOfLine(start + delimiter.length);
      if (end !== undefined) return [start, end];
    }
    throw malformed('it lacks a boundary');
  };

  // The first boundary needs no line before it.
  const first = delimiter.subarray(2);
  const atStart = find(body.subarray(0, first.length), first, 0) === 0;
  let at = (atStart ? endOfLine(first.length) : undefined) ?? nextBoundary(0)[1];
  const entries: Entry[] = [];
  while (at !== Infinity) {
    const [stop, next] = nextBoundary(at);
    // The CRLF before a boundary may also be the blank line of a part with no content.
    const blank = find(body.subarray(0, Math.min(stop + 2, at + MAX_HEAD_SIZE)), blankLine, at);
    if (blank < 0) throw malformed("a part's headers do not end within 64 KiB");
    entries.push(toEntry(body.subarray(at + 2, blank), body.subarray(blank + 4, stop)));
    at = next;
  }
  return entries;
}
