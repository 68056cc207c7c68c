// The small globals.
// Globals: DOMException, atob, btoa, self
import { nameClass, toText } from './shared/idl';

// The position of each name is its legacy code.
const CODES = `- IndexSize - HierarchyRequest WrongDocument InvalidCharacter - NoModificationAllowed
  NotFound NotSupported InUseAttribute InvalidState Syntax InvalidModification Namespace InvalidAccess
  - TypeMismatch Security Network Abort URLMismatch QuotaExceeded Timeout InvalidNodeType DataClone`
  .replace(/\s+/g, ' ')
  .split(' ')
  .map((name) => `${name}Error`);

export class DOMException extends Error {
  constructor(message = '', name: unknown = 'Error') {
    super(message);
    Object.defineProperty(this, 'name', {
      value: toText(name),
      configurable: true,
      writable: true,
    });
    Error.captureStackTrace(this, new.target);
  }

  get code(): number {
    return Math.max(0, CODES.indexOf(this.name));
  }
}
nameClass(DOMException, 'DOMException');

export const self = globalThis;

export function btoa(data: unknown): string {
  const text = toText(data);
  if (/[^\0-\xff]/.test(text)) throw new DOMException('Invalid character', 'InvalidCharacterError');
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes.toBase64();
}

export function atob(data: unknown): string {
  const encoded = toText(data);
  let bytes: Uint8Array;
  try {
    bytes = Uint8Array.fromBase64(encoded);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new DOMException('The string is not valid base64.', 'InvalidCharacterError');
  }
  let text = '';
  for (let i = 0; i < bytes.length; i += 8192) {
    text += Reflect.apply(String.fromCharCode, undefined, bytes.subarray(i, i + 8192)) as string;
  }
  return text;
}
