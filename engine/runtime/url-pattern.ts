// URLPattern. The natives in engine/web/url-pattern.cc turn a pattern into regular expressions.
// Globals: URLPattern
import { defineAccessor, defineInterface, isObject, toDictionary, toScalars } from './shared/idl';
import * as parts from './url/parts';

// prettier-ignore
const COMPONENTS = ['protocol', 'username', 'password', 'hostname', 'port', 'pathname', 'search', 'hash'];
const FIELDS = [...COMPONENTS, 'baseURL'];
const FIELDS_IN_READING_ORDER = [...FIELDS].sort();

/** `ignoreCase` is for this component and those after it. */
const PATHNAME = COMPONENTS.indexOf('pathname');

type Init = Record<string, string>;

function toInput(value: unknown): string | Init {
  if (!isObject(value) && value !== undefined && value !== null) return toScalars(value);
  const given = toDictionary(value);
  const init: Init = {};
  for (const name of FIELDS_IN_READING_ORDER) {
    const field = given[name];
    if (field !== undefined) init[name] = toScalars(field);
  }
  return init;
}

const fieldsOf = (init: Init): (string | undefined)[] => FIELDS.map((name) => init[name]);

function refuseBase(base: string | undefined): void {
  if (base !== undefined) throw new TypeError('A base URL can follow only a string.');
}

function invalid(input: string | Init, hasBase: boolean): TypeError {
  const isText = typeof input === 'string';
  const shown = JSON.stringify(isText ? input : { __proto__: null, ...input });
  const isRelative = isText && !hasBase && !input.includes('://');
  const hint = isRelative ? '. One with no protocol needs a base URL.' : '';
  return new TypeError(`Invalid URL pattern: ${shown}${hint}`);
}

function toRegExp(source: string, ignoreCase: boolean): RegExp {
  try {
    return new RegExp(source, ignoreCase ? 'vi' : 'v');
  } catch (error) {
    if (error instanceof SyntaxError) throw new TypeError(`Invalid URL pattern: ${error.message}`);
    throw error;
  }
}

const matches = (source: string, text: string): boolean => toRegExp(source, false).test(text);

/** Undefined if the input is no URL. */
function componentsOf(input: string | Init, base: string | undefined): string[] | undefined {
  if (typeof input !== 'string') {
    refuseBase(base);
    return engine.canonicalizeUrlFields(fieldsOf(input));
  }
  const href = engine.parseUrl(input, base);
  if (href === undefined) return undefined;
  return [
    parts.protocolOf(href).slice(0, -1),
    parts.usernameOf(href),
    parts.passwordOf(href),
    parts.hostnameOf(href),
    parts.portOf(href),
    parts.pathnameOf(href),
    parts.queryOf(href),
    parts.hashOf(href).slice(1),
  ];
}

interface Component {
  readonly pattern: string;
  readonly regExp: RegExp;
  readonly names: string[];
  readonly hasRegExp: boolean;
}

export class URLPattern {
  readonly #components: Component[];

  static {
    COMPONENTS.forEach((name, index) => {
      defineAccessor(this, name, {
        get [name](): string | undefined {
          return this.#components[index]?.pattern;
        },
      });
    });
  }

  constructor(pattern: unknown = undefined, second: unknown = undefined, third?: unknown) {
    const input = toInput(pattern);
    const isOptions = isObject(second) || second === undefined || second === null;
    const hasBase = third === undefined ? !isOptions : second !== undefined;
    const base = hasBase ? toScalars(second) : undefined;
    const ignoreCase = Boolean(toDictionary(hasBase ? third : (third ?? second)).ignoreCase);
    if (typeof input !== 'string') refuseBase(base);
    const given = typeof input === 'string' ? input : fieldsOf(input);
    const compiled = engine.compileUrlPattern(given, base, ignoreCase, matches);
    if (!compiled) throw invalid(input, hasBase);
    this.#components = compiled.map(([text, source, names, hasRegExp], index) => ({
      pattern: text,
      regExp: toRegExp(source, ignoreCase && index >= PATHNAME),
      names,
      hasRegExp,
    }));
  }

  test(url: unknown = undefined, baseUrl: unknown = undefined): boolean {
    const components = this.#components;
    const texts = componentsOf(
      toInput(url),
      baseUrl === undefined ? undefined : toScalars(baseUrl),
    );
    return texts !== undefined && components.every(({ regExp }, i) => regExp.test(texts[i] ?? ''));
  }

  exec(url: unknown = undefined, baseUrl: unknown = undefined): object | null {
    const components = this.#components;
    const input = toInput(url);
    const base = baseUrl === undefined ? undefined : toScalars(baseUrl);
    const texts = componentsOf(input, base);
    if (!texts) return null;
    const result: Record<string, unknown> = {
      inputs: base === undefined ? [input] : [input, base],
    };
    const matched = components.every(({ regExp, names }, i) => {
      const match = regExp.exec(texts[i] ?? '');
      if (!match) return false;
      const groups = Object.fromEntries(names.map((name, group) => [name, match[group + 1]]));
      result[COMPONENTS[i] ?? ''] = { groups, input: texts[i] };
      return true;
    });
    return matched ? result : null;
  }

  get hasRegExpGroups(): boolean {
    return this.#components.some(({ hasRegExp }) => hasRegExp);
  }
}
defineInterface(URLPattern, 'URLPattern');
