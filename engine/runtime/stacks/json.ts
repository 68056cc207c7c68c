// Reads a source map's JSON in pieces, within a budget of memory. Most of a real map is the text of
// its sources, which no stack needs, so that is dropped as it goes by.

const DROPPED = 'sourcesContent';
/** What parsing may take for each character, for each value, and for each array or object. */
const [CHARACTER_BYTES, VALUE_BYTES, NESTING_BYTES] = [6, 32, 256];

export class MapText {
  /** An upper estimate of the memory that it takes to parse what has been kept. */
  cost = 0;
  readonly #kept: string[] = [];
  #inString = false;
  #escaped = false;
  /** The start of the last string. */
  #word = '';
  #dropping = false;

  add(piece: string): void {
    let [from, text] = [0, ''];
    for (let i = 0; i < piece.length; i++) {
      const character = piece.charAt(i);
      if (this.#escaped) {
        this.#escaped = false;
      } else if (this.#inString) {
        if (character === '"') this.#inString = false;
        else if (character === '\\') this.#escaped = true;
        else if (this.#word.length <= DROPPED.length) this.#word += character;
      } else if (character === '"') {
        this.#inString = true;
        this.#word = '';
      } else if (this.#dropping) {
        if (character !== ']') continue;
        this.#dropping = false;
        from = i;
      } else if (character === '[' && this.#word === DROPPED) {
        this.#dropping = true;
        text += piece.slice(from, i + 1);
      } else if (character === '[' || character === '{') {
        this.cost += NESTING_BYTES;
      } else if (character === ',') {
        this.cost += VALUE_BYTES;
      }
    }
    if (!this.#dropping) text += piece.slice(from);
    // A short slice would keep all of its piece alive.
    if (text.length < piece.length) text = JSON.parse(JSON.stringify(text)) as string;
    this.#kept.push(text);
    this.cost += CHARACTER_BYTES * text.length;
  }

  parse(): unknown {
    // A first line of `)]}'` keeps a browser from running the file.
    return JSON.parse(
      this.#kept
        .splice(0)
        .join('')
        .replace(/^(?:\)\]\}.*|\ufeff)/, ''),
    );
  }
}
