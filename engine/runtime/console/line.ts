// A line of the console, which is all that one call prints.
export const MAX_LINE_LENGTH = 1 << 20;

/** Puts `text` after `start` with each of its rows indented, and cuts it where the line is full. */
export function toLine(text: string, indent: string, start: string): string {
  let line = start;
  let read = 0;
  for (;;) {
    const room = MAX_LINE_LENGTH - line.length - indent.length;
    if (room < 0) break;
    const next = indent === '' ? 0 : text.indexOf('\n', read) + 1;
    const row = text.slice(read, Math.min(next || text.length, read + room));
    line += indent + row;
    read += row.length;
    if (next === 0 || read < next) break;
  }
  return read < text.length ? `${line}... ${String(text.length - read)} more characters` : line;
}
