// The last line of a text that has been rewritten, which says where its pieces came from. It travels
// with the text, through the code cache too, and stacks/moved.ts reads it.
//
//   //# moved=;LINE:PIECE PIECE;LINE:PIECE;#
//
// A piece is its column, its line and column in the source, and its length, all from 0. A line on
// which nothing has moved is left out.

/** Text that is new has a length of 0, and all of it stands for that place in the source. */
export type Span = [inCode: number, inSource: number, length: number];

function lineStarts(text: string): number[] {
  const starts = [0];
  for (const end of text.matchAll(/\r\n?|[\n\u2028\u2029]/g))
    starts.push(end.index + end[0].length);
  return starts;
}

function placeOf(starts: number[], index: number): [line: number, column: number] {
  let [low, high] = [0, starts.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if ((starts[middle] ?? 0) <= index) low = middle;
    else high = middle;
  }
  return [low, index - (starts[low] ?? 0)];
}

/** What to append to `code`. The spans are in its order. */
export function movedLine(source: string, code: string, spans: Span[]): string {
  const [from, to] = [lineStarts(source), lineStarts(code)];
  let text = '';
  let current = { line: -1, pieces: [] as string[], moved: false };
  const flush = (): void => {
    if (current.moved) text += `;${String(current.line)}:${current.pieces.join(' ')}`;
  };
  for (const [inCode, inSource, length] of spans) {
    let done = 0;
    do {
      const [line, column] = placeOf(to, inCode + done);
      const original = placeOf(from, inSource + done);
      const size = Math.min(length - done, (to[line + 1] ?? Infinity) - inCode - done);
      if (line !== current.line) {
        flush();
        current = { line, pieces: [], moved: false };
      }
      current.pieces.push([column, ...original, size].join());
      current.moved ||= original[0] !== line || original[1] !== column;
      done += size;
    } while (done < length);
  }
  flush();
  return text && `\n//# moved=${text};#`;
}
