// Reads a source map's JSON in pieces, and keeps count of the memory that it needs. Nearly all of a
// real map is two fields, which never reach the parser. No stack needs `sourcesContent`, so that is
// dropped as it goes by, and each `mappings` is set aside as it is.

const MAX_KEY_LENGTH = 'sourcesContent'.length;
/** What a character takes, if it is parsed and if it is set aside; and a value, and an array or object. */
const BYTES = { parsed: 6, aside: 2.25, value: 32, nesting: 256 };

/** A short slice would keep all of its piece alive, and take two bytes a character if that does. */
const copyOf = (text: string): string => JSON.parse(JSON.stringify(text)) as string;

export class MapText {
  /** An upper estimate, for all that has been added and for parsing it. */
  cost = 0;
  /** In the parsed map, each `mappings` is an index in this list. */
  readonly mappings: string[] = [];
  readonly #json: string[] = [];
  /** The pieces of a `mappings` that has yet to end. */
  #aside: string[] | undefined;
  #dropping = false;
  #inString = false;
  /** The last piece ended in the middle of an escape. */
  #escaped = false;
  /** The start of the last string, until its value starts. */
  #key = '';

  add(piece: string): void {
    let [from, json] = [0, ''];
    for (let i = 0; i < piece.length; i++) {
      const character = piece.charAt(i);
      if (this.#inString) {
        const end = this.#endOfString(piece, i);
        if (this.#aside) {
          this.#setAside(piece, i, end);
          from = end + 1;
        } else if (this.#key.length <= MAX_KEY_LENGTH) {
          this.#key += piece.slice(i, Math.min(end, i + MAX_KEY_LENGTH + 1));
        }
        i = end;
      } else if (character === '"') {
        if (this.#key === 'mappings:' && !this.#dropping) {
          json += piece.slice(from, i) + String(this.mappings.length);
          from = i + 1;
          this.#aside = [];
        }
        this.#inString = true;
        this.#key = '';
      } else if (this.#dropping) {
        if (character !== ']') continue;
        this.#dropping = false;
        from = i;
      } else if (character === ':') {
        this.#key = `${this.#key.slice(0, MAX_KEY_LENGTH + 1)}:`;
      } else if (character === '[' || character === '{' || character === ',') {
        this.#dropping = character === '[' && this.#key === 'sourcesContent:';
        if (this.#dropping) json += piece.slice(from, i + 1);
        this.cost += character === ',' ? BYTES.value : BYTES.nesting;
        this.#key = '';
      }
    }
    if (!this.#dropping) json += piece.slice(from);
    this.#json.push(json.length < piece.length ? copyOf(json) : json);
    this.cost += BYTES.parsed * json.length;
  }

  parse(): unknown {
    const json = this.#json.splice(0).join('');
    // A first line of `)]}'` keeps a browser from running the file.
    return JSON.parse(json.replace(/^(?:\)\]\}.*|\ufeff)/, ''));
  }

  /** The index of the closing quote, or else the piece's length. */
  #endOfString(piece: string, start: number): number {
    if (this.#escaped) start++;
    for (let end = start - 1; ;) {
      end = piece.indexOf('"', end + 1);
      if (end < 0) end = piece.length;
      let before = end;
      while (before > start && piece.charAt(before - 1) === '\\') before--;
      this.#escaped = (end - before) % 2 === 1;
      if (end === piece.length) return end;
      if (this.#escaped) continue;
      this.#inString = false;
      return end;
    }
  }

  #setAside(piece: string, start: number, end: number): void {
    let text = piece.slice(start, end);
    if (text.length < piece.length) text = copyOf(text);
    const isPlain = /^[\w+/,;]*$/.test(text);
    this.cost += (isPlain ? BYTES.aside : BYTES.parsed) * text.length + BYTES.value;
    this.#aside?.push(text);
    if (this.#inString) return;
    this.mappings.push(this.#aside?.join('') ?? '');
    this.#aside = undefined;
  }
}
