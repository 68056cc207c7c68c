// A line of the console, which is all that one call prints.
export const MAX_LINE_LENGTH = 1 << 20;

/** Indents each row of `text`, and cuts it where the line is full. */
export function toLine(text: string, indent: string): string {
  let line = '';
  let read = 0;
  do {
    const end = (indent === '' ? 0 : text.indexOf('\n', read) + 1) || text.length;
    const start = line.length + indent.length;
    if (start > MAX_LINE_LENGTH) break;
    const row = text.slice(read, Math.min(end, read + MAX_LINE_LENGTH - start));
    line += indent + row;
    read += row.length;
  } while (read < text.length && line.length < MAX_LINE_LENGTH);
  if (read < text.length) return `${line}... ${String(text.length - read)} more characters`;
  return text.endsWith('\n') && line.length + indent.length <= MAX_LINE_LENGTH
    ? line + indent
    : line;
}
