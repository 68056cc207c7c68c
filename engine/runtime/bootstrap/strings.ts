// The methods of strings and regular expressions whose originals look up `exec`, `flags` or a symbol.
import { type Method, bare, call, isObject, original, originalGetter } from './originals';
import { append, get } from './properties';

const { prototype: pattern } = RegExp;
const exec = original(pattern, 'exec');
const isGlobal = originalGetter(pattern, 'global');
const isUnicode = originalGetter(pattern, 'unicode');
const isUnicodeSets = originalGetter(pattern, 'unicodeSets');
const sourceOf = originalGetter(pattern, 'source');
const matchPattern = original(pattern, original(Symbol, 'match') as never) as Method;
const replacePattern = original(pattern, original(Symbol, 'replace') as never) as Method;
const codePointAt = original(String.prototype, 'codePointAt');
const replaceText = original(String.prototype, 'replace');
const replaceAllText = original(String.prototype, 'replaceAll');
const searchPattern = original(pattern, original(Symbol, 'search') as never) as Method;
const splitText = original(String.prototype, 'split');
// prettier-ignore
const FLAGS = ['hasIndices', 'global', 'ignoreCase', 'multiline', 'dotAll', 'unicode', 'unicodeSets', 'sticky'];

/** What the generic algorithms of RegExp.prototype need of a regular expression. */
class Matcher {
  readonly #pattern: RegExp;
  readonly global: boolean;
  readonly unicode: boolean;
  readonly flags: string;
  lastIndex: number;

  constructor(from: RegExp) {
    this.#pattern = from;
    this.global = isGlobal(from);
    this.unicode = isUnicode(from) || isUnicodeSets(from);
    this.flags = (this.global ? 'g' : '') + (this.unicode ? 'u' : '');
    this.lastIndex = from.lastIndex;
  }

  exec(text: string): RegExpExecArray | null {
    this.#pattern.lastIndex = this.lastIndex;
    const match = call(exec, this.#pattern, text);
    this.lastIndex = this.#pattern.lastIndex;
    return match;
  }
}
bare(Matcher.prototype);

/** Stands for a string where V8 might look for a symbol on String.prototype. */
function literal(text: unknown): object {
  return { __proto__: null, toString: () => text };
}

function replace(this: string, search: RegExp | string, replacement: unknown): unknown {
  if (!isObject(search)) return call(replaceText, this, literal(search), replacement);
  const matcher = new Matcher(search);
  // Most searches find nothing, and the generic algorithm is slow.
  if (matcher.global) {
    search.lastIndex = 0;
    if (call(exec, search, this) === null) return this;
  }
  return call(replacePattern, matcher, this, replacement);
}

export const STRING_METHODS = {
  replace,

  match(this: string, search: RegExp): unknown {
    return call(matchPattern, new Matcher(search), this);
  },

  /** Unlike the original, it gives an array. */
  matchAll(this: string, search: RegExp): unknown[] {
    if (!isGlobal(search)) throw new TypeError('matchAll() needs a global pattern');
    const matches: unknown[] = [];
    const unicode = isUnicode(search) || isUnicodeSets(search);
    const start = search.lastIndex;
    for (let match; (match = call(exec, search, this));) {
      append(matches, match);
      if (match[0] !== '') continue;
      search.lastIndex += unicode && (call(codePointAt, this, match.index) ?? 0) > 0xffff ? 2 : 1;
    }
    search.lastIndex = start;
    return matches;
  },

  replaceAll(this: string, search: RegExp | string, replacement: unknown): unknown {
    if (!isObject(search)) return call(replaceAllText, this, literal(search), replacement);
    if (!isGlobal(search)) throw new TypeError('replaceAll() needs a global pattern');
    return call(replace, this, search, replacement);
  },

  search(this: string, search: RegExp): unknown {
    return call(searchPattern, new Matcher(search), this);
  },

  split(this: string, separator: unknown, limit?: number): unknown {
    if (typeof separator !== 'string') throw new TypeError('A sealed part splits only at a string');
    return call(splitText, this, literal(separator), limit);
  },
};

export const REGEXP_METHODS = {
  test(this: RegExp, text: string): boolean {
    return call(exec, this, text) !== null;
  },

  toString(this: RegExp): string {
    let flags = '';
    for (let i = 0; i < FLAGS.length; i++)
      if (get(this, FLAGS[i] ?? '')) flags += 'dgimsuvy'[i] ?? '';
    return `/${sourceOf(this)}/${flags}`;
  },
};
