// Checks the arguments of a Tenant's methods, and turns them into requests.
import { type Prepare, withCode } from '../modules/code-cache';
import { type Unit, formatOf, unitOf } from '../modules/source';
import { TEXT, check, checkOptions } from '../base/check';
import {
  CALL_RULES,
  type CallOptions,
  EVAL_RULES,
  type EvalOptions,
  IMPORT_RULES,
  type ImportOptions,
  MODULE_RULES,
  type ModuleOptions,
  SHARE_RULES,
  type ShareOptions,
} from './options';
import type { Request } from '../channel/call';
import { MAX_ARGUMENTS, RequestKind } from '../protocol/schema';
import { SharedBuffer } from '../domain/shared-buffer';
import { type CallRequest, requestOf } from '../handles/requests';
import type { Holder } from '../handles/sending';
import { replRequest } from './repl';
import { encode } from '../values/encode';

const PAGE_SIZE = 4096;
const DOTTED_NAME = /^(?:[\p{ID_Start}$_][\p{ID_Continue}$]*(?:\.(?!$)|$))+$/u;
const NAME = {
  type: 'string',
  expected: "a function's name, such as 'add' or 'lib.add'",
  holds: (name: string) => DOTTED_NAME.test(name),
};

let checkedName = 'name';

const withOffset = (unit: Unit, lineOffset: number | undefined): Unit =>
  lineOffset ? { ...unit, lineOffset } : unit;

/** Calls an export of engine/runtime/modules.ts. */
export function loadRequest(action: string, args: unknown[], discard: boolean): Request {
  return { kind: RequestKind.load, argument: Number(discard), message: encode(action, args) };
}

export function evalRequest(source: string, options: EvalOptions = {}, prepare?: Prepare): Request {
  check('The source', source, TEXT);
  checkOptions(options, EVAL_RULES);
  const { filename = '<eval>', discardResult = false, lineOffset } = options;
  if (options.repl) return replRequest(source, options);
  const unit = withCode(unitOf(filename, source, 'script'), prepare);
  if (unit.typescript || unit.jsx)
    return loadRequest('runScript', [withOffset(unit, lineOffset)], discardResult);
  const details: unknown[] = [filename, unit.cache];
  if (lineOffset) details.push([lineOffset, 0]);
  const message = encode(unit.source, details);
  return { kind: RequestKind.eval, argument: Number(discardResult), message };
}

/** It may be in the call buffer, so use it at once. */
export function callRequest(
  name: string,
  args: readonly unknown[],
  options: CallOptions | undefined,
  host: Holder,
): CallRequest {
  if (name !== checkedName) check('The name', name, NAME);
  checkedName = name;
  if (!Array.isArray(args)) throw new TypeError('The arguments must be an array');
  if (args.length > MAX_ARGUMENTS) throw new RangeError('A call takes at most 65535 arguments');
  checkOptions(options, CALL_RULES);
  // A getter of the array must not run while the call buffer is being written.
  const list = new Array<unknown>(args.length);
  for (let i = 0; i < list.length; i++) list[i] = args[i];
  return requestOf(RequestKind.call, name, list, host);
}

export function importRequest(specifier: string, options?: ImportOptions): Request {
  check('The specifier', specifier, TEXT);
  checkOptions(options, IMPORT_RULES);
  return loadRequest('importAs', [specifier, options?.as], true);
}

export function moduleRequest(
  source: string,
  options: ModuleOptions = {},
  prepare?: Prepare,
  role: 'named' | 'main' = 'named',
): Request {
  check('The source', source, TEXT);
  checkOptions(options, MODULE_RULES);
  const { filename, format = formatOf(filename ?? ''), as, lineOffset } = options;
  const plain = withCode(unitOf(filename ?? '<module>', source, format), prepare);
  const unit = withOffset(plain, lineOffset);
  return loadRequest('runModule', [unit, filename === undefined ? undefined : role, as], true);
}

export function shareRequest(name: string, buffer: SharedBuffer, options?: ShareOptions): Request {
  check('The name', name, TEXT);
  if (!(buffer instanceof SharedBuffer)) throw new TypeError('Only a SharedBuffer can be shared');
  checkOptions(options, SHARE_RULES);
  const { length } = buffer.bytes;
  const message = encode(name, [Math.ceil(length / PAGE_SIZE) * PAGE_SIZE, length]);
  return { kind: RequestKind.share, argument: Number(buffer.id), message };
}
