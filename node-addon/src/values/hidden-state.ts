// The host's objects whose contents are not properties, so that a copy would be empty.
import crypto from 'node:crypto';
import net from 'node:net';
import util from 'node:util';

/** By their tags, which those of another context or of a library such as undici have too. */
const TAGS =
  /^(?:Promise|Weak\w+|Symbol|SharedArrayBuffer|\w*Generator|[\w ]*Iterator|(?:WebAssembly|Intl)\.\w+|URL|URLSearchParams|Blob|File|Headers|Request|Response|\w+Stream)$/;
const MORE_TAGS = /^(?:AbortSignal|CryptoKey|FormData|Iterator Helper|Temporal\.\w+)$/;

/** Whether it is the prototype of one of the language's or Node's classes, by this name. */
function isNodes(prototype: object, name: string): boolean {
  // The globals that a program adds are enumerable.
  const isGlobal = Object.getOwnPropertyDescriptor(globalThis, name)?.enumerable === false;
  const owners = [isGlobal ? globalThis : {}, crypto, net, util] as Record<string, unknown>[];
  return owners.some(
    (owner) => (owner[name] as { prototype?: unknown } | undefined)?.prototype === prototype,
  );
}

const classes = new WeakMap<object, string | undefined>();

function nodeClassOf(prototype: object | null): string | undefined {
  if (prototype === null || classes.has(prototype)) return classes.get(prototype as object);
  const type: unknown = Object.getOwnPropertyDescriptor(prototype, 'constructor')?.value;
  const name: unknown = typeof type === 'function' && type.name;
  const own = typeof name === 'string' && name !== 'Object' && isNodes(prototype, name);
  const found = own ? name : nodeClassOf(Reflect.getPrototypeOf(prototype));
  classes.set(prototype, found);
  return found;
}

const tagOf = (object: object): string =>
  Object.prototype.toString.call(object).slice('[object '.length, -1);

/** The tag, if it is one that even the isolated-vm layer refuses. */
export function opaqueTagOf(object: object): string | undefined {
  return TAGS.exec(tagOf(object))?.[0];
}

/** The name of the class that hides the object's state. It must be none that the encoder copies. */
export function hiddenClassOf(object: object): string | undefined {
  const tag = tagOf(object);
  return TAGS.test(tag) || MORE_TAGS.test(tag) ? tag : nodeClassOf(Reflect.getPrototypeOf(object));
}

/** What Intl.Segmenter gives has neither a class nor a tag. */
export function isSegments(object: object): boolean {
  return 'containing' in object && Symbol.iterator in object;
}
