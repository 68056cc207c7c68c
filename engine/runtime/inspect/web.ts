// What a web object holds. Its state is private, so this reads it through the getters and methods
// that its class had when the runtime made it.
import { findInChain, isShared, parentOf, peek } from './peek';

type Fields = Record<string, unknown>;
type Pair = [string, unknown];

/** Each of these classes, and its subclasses, shows these getters. Any other shows all it has. */
const GETTERS: Record<string, string | undefined> = {
  AbortSignal: 'aborted',
  Blob: 'size type',
  Crypto: '',
  CryptoKey: 'type extractable algorithm usages',
  Event: 'type defaultPrevented cancelable timeStamp',
  File: 'size type name lastModified',
  Navigator: '',
  Request: `method url headers destination referrer referrerPolicy mode credentials cache redirect
    integrity keepalive isReloadNavigation isHistoryNavigation signal`,
  Response: 'status statusText headers body bodyUsed ok redirected type url',
  URL: `href origin protocol username password host hostname port pathname search searchParams
    hash`,
};

function pairsIn(object: object): Pair[] {
  const entries = peek(object, 'entries', true) as () => Iterable<Pair>;
  return [...entries.call(object)];
}

/** `merge` makes one value of those that have the same name. */
function fieldsFrom(object: object, merge: (values: unknown[]) => unknown): Fields {
  const lists = new Map<string, unknown[]>();
  for (const [name, value] of pairsIn(object)) {
    if (!lists.has(name)) lists.set(name, []);
    lists.get(name)?.push(value);
  }
  return Object.fromEntries([...lists].map(([name, values]) => [name, merge(values)]));
}

function tagOf(prototype: object): string | undefined {
  const tag: unknown = Object.getOwnPropertyDescriptor(prototype, Symbol.toStringTag)?.value;
  return typeof tag === 'string' ? tag : undefined;
}

/** The prototypes of the runtime's classes have a tag that names no global of the language's. */
function isWebPrototype(object: object): boolean {
  const tag = isShared(object) ? tagOf(object) : undefined;
  return tag !== undefined && /^\w+$/.test(tag) && !(tag in engine.originals());
}

function gettersOf(prototype: object): string[] {
  const listed = findInChain(prototype, (each) => Object.hasOwn(GETTERS, tagOf(each) ?? ''));
  if (listed) return GETTERS[tagOf(listed) ?? '']?.match(/\w+/g) ?? [];
  const [, parent, keys, , accessors] = engine.snapshots().get(prototype) as Snapshot;
  const names = keys.filter((key, index) => typeof key === 'string' && accessors[index]);
  const own = (names as string[]).filter((name) => !/^(?:on|_)/.test(name));
  return parent && isWebPrototype(parent) ? [...gettersOf(parent), ...own] : own;
}

function contentsOf(object: object, prototype: object): Fields | Pair[] {
  const tag = tagOf(prototype);
  if (tag === 'URLSearchParams') return pairsIn(object);
  if (tag === 'Headers') return fieldsFrom(object, (values) => values.join(', '));
  if (tag === 'FormData') return fieldsFrom(object, (all) => (all.length > 1 ? all : all[0]));
  const fields = gettersOf(prototype).map((name): Pair => [name, peek(object, name, true)]);
  if (tag === 'ReadableStream' || tag === 'WritableStream') {
    fields.push(['state', peek(object, '_state')]);
  }
  if (tag === 'ReadableStream') {
    const controller = peek(object, '_readableStreamController') ?? '';
    const kind = peek(controller, Symbol.toStringTag);
    fields.push(['supportsBYOB', kind === 'ReadableByteStreamController']);
  }
  return Object.fromEntries(
    fields.filter(([, value]) => value !== undefined && typeof value !== 'function'),
  );
}

type Formatter = (context: object, object: object, depth: number) => string[];

/**
 * What gives the entries between a web object's braces. It is null if there are none, and undefined
 * for any other object. It takes the runtime's own properties out of `keys`.
 */
export function webFormatter(
  object: object,
  keys: PropertyKey[],
  formatProperty: (context: object, of: object, depth: number, key: string, kind: 0) => string,
  formatMap: (pairs: Pair[], context: object, ignored: null, depth: number) => string[],
): Formatter | null | undefined {
  const parent = isShared(object) ? null : parentOf(object);
  const prototype = parent && findInChain(parent, isWebPrototype);
  if (!prototype) return undefined;
  let contents: Fields | Pair[];
  try {
    contents = contentsOf(object, prototype);
  } catch {
    // It only inherits from the class.
    return undefined;
  }
  const internal = /Stream|Strategy/.test(tagOf(prototype) ?? '') ? /^_/ : /^isTrusted$/;
  const shown = keys.filter((key) => !internal.test(String(key)));
  keys.length = 0;
  for (const key of shown) keys.push(key);
  const names = Object.keys(contents);
  if (names.length + keys.length === 0) return null;
  return (context, _, depth) =>
    Array.isArray(contents)
      ? formatMap(Object.assign(contents, { size: contents.length }), context, null, depth)
      : names.map((name) => formatProperty(context, contents, depth, name, 0));
}
