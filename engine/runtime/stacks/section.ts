// One source map, or one section of an index map. Decoding all of `mappings` would take twelve times
// its size, so it is only marked every so often, and a look-up decodes the text between two marks.
import { TraceMap, traceSegment } from '@jridgewell/trace-mapping';

export interface Origin {
  file: string;
  line: number;
  column: number;
  name: string | undefined;
}

export interface PlainMap {
  mappings: string;
  sources: unknown[];
  names?: unknown[];
  sourceRoot?: unknown;
}

/** The end of a segment: its index in the text, its line, how many fields it has, and their values. */
type Mark = [index: number, line: number, count: number, ...fields: Fields];
type Fields = [column: number, source: number, line: number, column: number, name: number];

const MARK_EVERY = 1024;
const MAX_SEGMENT_LENGTH = 64;
const MAX_TEXT_LENGTH = 2048;
const DIGITS = new Int8Array(128).fill(-1);
for (let i = 0; i < 64; i++) {
  DIGITS['ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'.charCodeAt(i)] = i;
}

const isText = (value: unknown): value is string =>
  typeof value === 'string' && value.length <= MAX_TEXT_LENGTH;

/** The last of the sorted items that passes the test. */
export function lastThat<T>(items: T[], test: (item: T) => boolean): number {
  let [low, high] = [-1, items.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (test(items[middle] as T)) low = middle;
    else high = middle;
  }
  return low;
}

export class Section {
  readonly #marks: Mark[] = [[0, 0, 0, 0, 0, 0, 0, 0]];

  constructor(
    private readonly map: PlainMap,
    private readonly url: string,
  ) {}

  /** Adds one mark, and returns whether more are needed. Each field is relative to the one before. */
  mark(): boolean {
    const { mappings } = this.map;
    const [first, firstLine, , ...fields] = this.#marks.at(-1) as Mark;
    let [line, count, value, shift] = [firstLine, 0, 0, 0];
    for (let i = first; i < mappings.length; i++) {
      const code = mappings.charCodeAt(i);
      const digit = DIGITS[code] ?? -1;
      if (digit >= 0 && count < fields.length && i - first < MARK_EVERY + MAX_SEGMENT_LENGTH) {
        value |= (digit & 31) << shift;
        shift += 5;
        if (digit >= 32) continue;
        (fields[count++] as number) += value & 1 ? -(value >>> 1) : value >>> 1;
        value = shift = 0;
      } else if (code !== 0x2c && code !== 0x3b) {
        throw new SyntaxError('The mappings are damaged.');
      } else if (i - first >= MARK_EVERY) {
        this.#marks.push([i, line, count, ...fields]);
        return true;
      } else {
        count = 0;
        if (code === 0x3b) [line, fields[0]] = [line + 1, 0];
      }
    }
    return false;
  }

  /** With `exact`, a segment must start at that very column. */
  originOf(line: number, column: number, exact: boolean): Origin | undefined {
    const at = lastThat(this.#marks, (m) => m[1] < line || (m[1] === line && m[3] <= column));
    const mark = this.#marks[at];
    if (!mark) return undefined;
    const [start, firstLine, count, ...fields] = mark;
    const { mappings, sources, names, sourceRoot } = this.map;
    // The mark's own segment comes first, as one that changes nothing.
    const text = 'A'.repeat(count) + mappings.slice(start, this.#marks[at + 1]?.[0]);
    const wanted = column - (line === firstLine ? fields[0] : 0);
    const window = new TraceMap({ version: 3, sources: [], names: [], mappings: text });
    const segment = traceSegment(window, line - firstLine, wanted);
    if (!segment || segment.length === 1 || (exact && segment[0] !== wanted)) return undefined;
    const source = sources[fields[1] + segment[1]];
    const name = segment.length === 5 ? names?.[fields[4] + segment[4]] : undefined;
    const place = { line: fields[2] + segment[2], column: fields[3] + segment[3] };
    if (!isText(source) || place.line < 0 || place.column < 0) return undefined;
    // Node puts the root before a URL too, which then names nothing.
    const root = isText(sourceRoot) && !/^[a-z][\w+.-]*:/i.test(source) ? sourceRoot : '';
    const [file = source] = new TraceMap(
      { version: 3, sources: [source], sourceRoot: root, names: [], mappings: '' },
      this.url,
    ).resolvedSources;
    return { file, ...place, name: isText(name) ? name : undefined };
  }
}
