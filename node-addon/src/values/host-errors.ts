// What a tenant may see of the host's errors, and of anything else that the host throws. Libraries
// hang requests and credentials on their errors, and nobody chooses what a `throw` takes with it. So
// only primitives and other errors cross, without the host's stack, paths and addresses.
import { getSystemErrorMap, types } from 'node:util';
import { DonkyError } from '../base/errors';

type Fields = Record<string, unknown>;

const STACK_FRAME = /\n {4,}at .*:\d+:\d+.*/g;
const LOADER_CODE = /^ERR_\w*(?:MODULE|PACKAGE|REQUIRE|IMPORT|FILE)/;
/** The fields in which Node and Donky say where something failed. */
const LOCATIONS = ['path', 'dest', 'address', 'port', 'hostname', 'url', 'requestPath'];

export function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error;
}

function isPrimitive(value: unknown): boolean {
  return typeof value !== 'symbol' && Object(value) !== value;
}

/** Whether `value` may cross as a `cause`, or in a list of errors. */
export function mayBeCause(value: unknown): boolean {
  return isPrimitive(value) || isError(value);
}

export function withoutFrames(value: unknown): unknown {
  return typeof value === 'string' ? value.replace(STACK_FRAME, '') : value;
}

/** The system call, if `error` is one of Node's system errors. `spawn` comes with a path. */
function syscallOf({ code, syscall }: Fields): string | undefined {
  return typeof code === 'string' && typeof syscall === 'string'
    ? syscall.split(' ', 1)[0]
    : undefined;
}

/** Whether `error` is from Node's own `require` or `import`, whose messages are full of paths. */
function isLoaderError(error: Fields): boolean {
  const { code } = error;
  if (code === 'MODULE_NOT_FOUND') return 'requireStack' in error || 'requestPath' in error;
  return (
    typeof code === 'string' && LOADER_CODE.test(code) && String(error.stack).includes(` [${code}]`)
  );
}

export function messageOf(thrown: object): string {
  const error = thrown as Fields;
  const { message = '', code, errno } = error;
  const text = isPrimitive(message) ? String(withoutFrames(message)) : '';
  if (thrown instanceof DonkyError) return text.replace(/\b0x[\da-f]+/g, 'an address');
  if (isLoaderError(error)) return `The host could not load a module: ${String(code)}`;
  const syscall = syscallOf(error);
  const isQuoted = (key: string): boolean => key in error && text.includes(String(error[key]));
  if (syscall === undefined || !LOCATIONS.some(isQuoted)) return text;
  return `${String(code)}: ${getSystemErrorMap().get(errno as number)?.[1] ?? 'failed'}, ${syscall}`;
}

function listOf(items: unknown[]): unknown[] {
  return Array.from(items, (item) => (mayBeCause(item) ? withoutFrames(item) : undefined));
}

/** The own fields that may cross, with an AggregateError's `errors`. */
export function fieldsOf(thrown: object): [string, unknown][] {
  const error = thrown as Fields;
  const syscall = syscallOf(error);
  const located = syscall !== undefined || thrown instanceof DonkyError || isLoaderError(error);
  const fields: [string, unknown][] = [];
  for (const [key, value] of Object.entries(error)) {
    if (key === 'stack' || !isPrimitive(value) || (located && LOCATIONS.includes(key))) continue;
    if (key === 'message') fields.push([key, messageOf(error)]);
    else fields.push([key, key === 'syscall' ? (syscall ?? value) : withoutFrames(value)]);
  }
  // Its code is a getter of its prototype.
  if (thrown instanceof DOMException) fields.push(['code', thrown.code]);
  const isAggregate = thrown instanceof AggregateError || error.name === 'AggregateError';
  if (isAggregate && Array.isArray(error.errors)) fields.push(['errors', listOf(error.errors)]);
  return fields;
}

export const uncopyable = (): Error => new Error('The host function threw what cannot be cloned.');

/** What to encode in place of `thrown`. The encoder itself sees to errors, wherever they are. */
export function standInFor(thrown: unknown): unknown {
  if (typeof thrown !== 'object' || thrown === null || isError(thrown))
    return withoutFrames(thrown);
  if (Array.isArray(thrown)) return listOf(thrown);
  const { name, message, cause } = thrown as Fields;
  const hasMessage = typeof message === 'string';
  // Such as a Map or a Buffer, which has contents in place of fields.
  if (!hasMessage && Object.prototype.toString.call(thrown) !== '[object Object]') {
    return uncopyable();
  }
  return {
    ...Object.fromEntries(fieldsOf(thrown)),
    ...(typeof name === 'string' && { name }),
    ...(hasMessage && { message: messageOf(thrown) }),
    ...(isError(cause) && { cause }),
  };
}
