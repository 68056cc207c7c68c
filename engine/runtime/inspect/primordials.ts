// Node's modules get the built-ins from `primordials`, by names such as `StringPrototypeSlice`.
// These are found as they are asked for. This file is sealed, and so they are too.
import { descriptorOf, getterOf, isInstance, parentOf } from './peek';

type Method = (...args: never[]) => unknown;
type Properties = Record<PropertyKey, unknown>;

const uncurryThis = (method: Method): unknown => Function.prototype.call.bind(method);

const FLAGS = 'hasIndices global ignoreCase multiline dotAll unicode unicodeSets sticky'.split(' ');

/** The language's own would ask a subclass for the flags. */
function patternOf(pattern: RegExp): string {
  const read = (key: string): unknown => getterOf(RegExp.prototype, key).call(pattern);
  const flags = FLAGS.map((flag, index) => (read(flag) ? 'dgimsuvy'[index] : ''));
  return `/${read('source') as string}/${flags.join('')}`;
}

const SPECIAL: Properties = {
  __proto__: null,
  uncurryThis,
  globalThis: engine.originals(),
  SafeMap: Map,
  SafeSet: Set,
  TypedArray: Object.getPrototypeOf(Uint8Array),
  ObjectGetOwnPropertyDescriptor: descriptorOf,
  ObjectGetPrototypeOf: parentOf,
  FunctionPrototypeSymbolHasInstance: isInstance,
  FunctionPrototypeBind: (method: Method, self: unknown, ...args: never[]) =>
    method.bind(self, ...args),
  MathMaxApply: (numbers: number[]) => numbers.reduce((a, b) => Math.max(a, b), -Infinity),
  ArrayPrototypePushApply(to: unknown[], items: unknown[]) {
    for (const item of items) to.push(item);
  },
  RegExpPrototypeToString: patternOf,
  RegExpPrototypeSymbolReplace: (pattern: RegExp, text: string, replacement: string) =>
    text.replace(pattern, replacement),
  // Its one use is to split a string after each line.
  RegExpPrototypeSymbolSplit: (_: RegExp, text: string) => text.match(/[^\n]*\n|[^\n]+/g) ?? [''],
  StringPrototypeReplaceAll: (text: string, search: string, replacement: string) =>
    text.split(search).join(replacement),
};

const NAME =
  /^(BigInt|JSON|RegExp|TypedArray|[A-Z][a-z]+)(Prototype)?(Get(?=Size|Length|Sym))?(.*)/;

const lowerFirst = (name: string): string => name.slice(0, 1).toLowerCase() + name.slice(1);

function find(name: string): unknown {
  const whole = SPECIAL[name] ?? engine.originals()[name];
  const parts = NAME.exec(name);
  if (whole !== undefined || !parts) return whole;
  const [, type = '', isMethod, isGetter, member = ''] = parts;
  if (type === 'Safe') return undefined;
  const owner = find(type) as Properties;
  const key = member.startsWith('Symbol') ? (find(member) as symbol) : lowerFirst(member);
  if (!isMethod) return owner[key];
  const prototype = owner.prototype as Properties;
  if (member === '') return prototype;
  return uncurryThis(isGetter ? getterOf(prototype, key) : (prototype[key] as Method));
}

const handler = { __proto__: null, get: (_: object, name: string) => find(name) };
export const primordials = new Proxy({ __proto__: null }, handler);
