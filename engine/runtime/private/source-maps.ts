// Decodes source maps. No step takes long, so that the caller can give up between any two.
import { MapText } from '../stacks/json';
import { type Place, originalName } from '../stacks/names';
import { type Origin, type PlainMap, Section, lastThat } from '../stacks/section';

const MAX_NESTING = 8;
const MARKS_IN_STEP = 64;
/** Of an inline map. It is a multiple of four, for base64. */
const PIECE_LENGTH = 32 * 1024;

export interface SourceMap {
  url: string;
  text: MapText;
  /** In order, each with where it starts. */
  sections: [line: number, column: number, section: Section][];
  /** How many of them have all their marks. */
  marked: number;
}

interface ParsedMap extends Omit<PlainMap, 'mappings'> {
  mappings?: number;
  sections?: { offset: { line: number; column: number }; map: ParsedMap }[];
}

/** Its sources are relative to `url`. */
export function newMap(url: string): SourceMap {
  return { url, text: new MapText(), sections: [], marked: 0 };
}

/** Returns the memory that the map needs so far. */
export function addMapText(map: SourceMap, piece: string): number {
  map.text.add(piece);
  return map.text.cost;
}

/** The next piece of a `data:` URL's text, and where the one after starts. The first is at 0. */
export function inlinePiece(url: string, at: number): [piece: string, next: number] {
  const header = url.slice(0, url.indexOf(',') + 1);
  const start = at || header.length;
  let data = url.slice(start, start + PIECE_LENGTH);
  const isLast = start + data.length === url.length;
  if (!/;base64,$/i.test(header)) {
    // It ends before an escape that starts a character.
    const cut = isLast ? -1 : data.slice(-16).search(/%[0-7c-f]/i);
    if (cut >= 0) data = data.slice(0, cut - 16);
    return [decodeURIComponent(data), start + data.length];
  }
  let bytes = Uint8Array.fromBase64(data);
  // It ends where both a group of base64 and a character do.
  if (!isLast) {
    let end = bytes.length - 3;
    while (end > 3 && ((bytes[end] ?? 0) & 0xc0) === 0x80) end -= 3;
    bytes = bytes.subarray(0, end);
  }
  return [engine.readUtf8(bytes), isLast ? url.length : start + (bytes.length / 3) * 4];
}

function addSections(to: SourceMap, map: ParsedMap, line: number, column: number, depth = 0): void {
  if (depth > MAX_NESTING || !Number.isInteger(line) || !Number.isInteger(column)) {
    throw new SyntaxError('A section is damaged.');
  }
  if (!map.sections) {
    const index = map.mappings ?? -1;
    let mappings = to.text.mappings[index];
    if (typeof mappings !== 'string' || !Array.isArray(map.sources)) {
      throw new SyntaxError('It is not a source map.');
    }
    // No two sections share one, so the work stays in proportion to the text.
    to.text.mappings[index] = '';
    // Some programs write JSON with `/` or `+` escaped.
    if (mappings.includes('\\')) mappings = JSON.parse(`"${mappings}"`) as string;
    to.sections.push([line, column, new Section({ ...map, mappings }, to.url)]);
    return;
  }
  for (const { offset, map: inner } of map.sections) {
    const from = offset.column + (offset.line === 0 ? column : 0);
    addSections(to, inner, line + offset.line, from, depth + 1);
  }
}

export function parseMap(map: SourceMap): void {
  addSections(map, map.text.parse() as ParsedMap, 0, 0);
}

/** Returns whether it must be called again before the map can be used. */
export function markMap(map: SourceMap): boolean {
  for (let i = 0; i < MARKS_IN_STEP; i++) {
    const section = map.sections[map.marked]?.[2];
    if (!section) return false;
    if (!section.mark()) map.marked++;
  }
  return true;
}

function originIn(map: SourceMap, line: number, column: number, exact = false): Origin | undefined {
  const at = lastThat(map.sections, ([l, c]) => l < line || (l === line && c <= column));
  const [first = 0, left = 0, section] = map.sections[at] ?? [];
  return section?.originOf(line - first, line === first ? column - left : column, exact);
}

function pathOf(file: string): string {
  if (!file.startsWith('file:///')) return file.replace(/^\.\//, '');
  try {
    return decodeURIComponent(file.slice('file://'.length));
  } catch {
    return file;
  }
}

/** `places` is the JSON of the frame's, its function's and its caller's. */
export function mapFrame(
  map: SourceMap,
  source: string,
  name: string,
  places: string,
): [location?: string, name?: string | undefined] {
  const [[, line, column], start, call] = JSON.parse(places) as [Place, Place, Place];
  const origin = originIn(map, line, column);
  if (!origin) return [];
  const original = originalName(source, name, start, call, (...at) => originIn(map, ...at)?.name);
  const location = [pathOf(origin.file), origin.line + 1, origin.column + 1].join(':');
  return [location, original === name ? undefined : original];
}

/** For a text that V8 has not read to its end. */
export function mapUrlIn(source: string): string | undefined {
  const at = source.lastIndexOf('sourceMappingURL=');
  return /^\/\/[#@] sourceMappingURL=(\S+)/.exec(source.slice(Math.max(at - 4, 0)))?.[1];
}
