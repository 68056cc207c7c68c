// Changes to a text that leave every line where it was, and tell stacks how the columns have moved.
import { movedLine } from '../typescript/moved';

export class Edits {
  readonly #edits: [start: number, end: number, text: string][] = [];

  constructor(private readonly source: string) {}

  /** Ranges must not overlap. Insertions at one offset keep their order. */
  replace(start: number, end: number, text: string): void {
    this.#edits.push([start, end, text]);
  }

  insert(offset: number, text: string): void {
    this.replace(offset, offset, text);
  }

  /** `head` and `tail` go around it all. */
  apply(head: string, tail: string): string {
    const { source } = this;
    const spans: [inCode: number, inSource: number, length: number][] = [[0, 0, 0]];
    let [code, read] = [head, 0];
    const copy = (end: number): void => {
      if (end > read) spans.push([code.length, read, end - read]);
      code += source.slice(read, end);
    };
    for (const [start, end, text] of this.#edits.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
      copy(start);
      spans.push([code.length, start, 0]);
      code += text + source.slice(start, end).replace(/.+/g, ' ');
      read = end;
    }
    copy(source.length);
    code += tail;
    return code + movedLine(source, code, spans);
  }
}
