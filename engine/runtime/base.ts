// The small globals.
// Globals: DOMException, QuotaExceededError, atob, btoa, reportError, self
import {
  defineConstant,
  defineInterface,
  domError,
  isObject,
  requireArguments,
  toDictionary,
  toFinite,
  toText,
} from './shared/idl';

/** Each legacy code's constant and name, from 1. Three have no name any more. */
const LEGACY = `INDEX_SIZE:IndexSize DOMSTRING_SIZE HIERARCHY_REQUEST:HierarchyRequest
  WRONG_DOCUMENT:WrongDocument INVALID_CHARACTER:InvalidCharacter NO_DATA_ALLOWED
  NO_MODIFICATION_ALLOWED:NoModificationAllowed NOT_FOUND:NotFound NOT_SUPPORTED:NotSupported
  INUSE_ATTRIBUTE:InUseAttribute INVALID_STATE:InvalidState SYNTAX:Syntax
  INVALID_MODIFICATION:InvalidModification NAMESPACE:Namespace INVALID_ACCESS:InvalidAccess VALIDATION
  TYPE_MISMATCH:TypeMismatch SECURITY:Security NETWORK:Network ABORT:Abort URL_MISMATCH:URLMismatch
  QUOTA_EXCEEDED:QuotaExceeded TIMEOUT:Timeout INVALID_NODE_TYPE:InvalidNodeType DATA_CLONE:DataClone`;

const codes = new Map<string, number>();

interface Fields {
  readonly name: string;
  readonly message: string;
  readonly code: number;
}

const allFields = new WeakMap<object, Fields>();

/** Undefined for anything but a DOMException. */
export function domFieldsOf(value: unknown): Fields | undefined {
  return allFields.get(value as object);
}

function fieldsOf(exception: unknown): Fields {
  const fields = domFieldsOf(exception);
  if (!fields) throw new TypeError('The object must be a DOMException.');
  return fields;
}

/** Web IDL makes each one an error, and its prototype inherit from Error's, but not the class. */
export class DOMException {
  /** As in Node, `name` may instead be an object with a `name` and a `cause`. */
  constructor(message: unknown = '', name: unknown = 'Error') {
    const text = toText(message);
    const options: { name?: unknown } | undefined = isObject(name) ? name : undefined;
    const given = toText(options ? (options.name ?? 'Error') : name);
    const cause = options && 'cause' in options ? { cause: options.cause } : undefined;
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- it is one
    const error = Reflect.construct(Error, [text, cause], new.target) as DOMException;
    // V8 keeps it for the stack's first line.
    Reflect.deleteProperty(error, 'message');
    allFields.set(error, { name: given, message: text, code: codes.get(given) ?? 0 });
    return error;
  }

  get name(): string {
    return fieldsOf(this).name;
  }

  get message(): string {
    return fieldsOf(this).message;
  }

  get code(): number {
    return fieldsOf(this).code;
  }
}
Object.setPrototypeOf(DOMException.prototype, Error.prototype);
defineInterface(DOMException, 'DOMException');
LEGACY.match(/\S+/g)?.forEach((entry, index) => {
  const [constant = '', name] = entry.split(':');
  defineConstant(DOMException, `${constant}_ERR`, index + 1);
  if (name) codes.set(`${name}Error`, index + 1);
});

function toAmount(value: unknown): number | null {
  if (value === undefined) return null;
  const amount = toFinite(value, 'An amount');
  if (amount < 0) throw new RangeError('An amount cannot be negative.');
  return amount;
}

export class QuotaExceededError extends DOMException {
  readonly #quota: number | null;
  readonly #requested: number | null;

  constructor(message: unknown = '', options?: unknown) {
    super(message, 'QuotaExceededError');
    const { quota, requested } = toDictionary(options);
    this.#quota = toAmount(quota);
    this.#requested = toAmount(requested);
    if ((this.#requested ?? Infinity) < (this.#quota ?? 0)) {
      throw new RangeError('What was requested cannot be less than the quota.');
    }
  }

  get quota(): number | null {
    return this.#quota;
  }

  get requested(): number | null {
    return this.#requested;
  }
}
defineInterface(QuotaExceededError, 'QuotaExceededError');

export function reportError(error: unknown): void {
  requireArguments(arguments.length, 1);
  engine.report(error);
}

export const self = globalThis;

export function btoa(data: unknown): string {
  requireArguments(arguments.length, 1);
  const text = toText(data);
  if (/[^\0-\xff]/.test(text)) throw domError('InvalidCharacterError', 'Invalid character');
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes.toBase64();
}

export function atob(data: unknown): string {
  requireArguments(arguments.length, 1);
  const encoded = toText(data);
  let bytes: Uint8Array;
  try {
    bytes = Uint8Array.fromBase64(encoded);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw domError('InvalidCharacterError', 'The string is not valid base64.');
  }
  let text = '';
  for (let i = 0; i < bytes.length; i += 8192) {
    text += Reflect.apply(String.fromCharCode, undefined, bytes.subarray(i, i + 8192)) as string;
  }
  return text;
}
