// Checks the arguments of a Tenant's methods, and turns them into requests.
import { type Unit, formatOf, unitOf } from '../modules/source';
import { check, checkOptions } from '../base/check';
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
import { MAX_ARGUMENTS, type Opening, Request } from '../protocol/schema';
import { SharedBuffer } from '../domain/shared-buffer';
import { encode } from '../values/encode';

type Prepare = (unit: Unit) => Unit;

const PAGE_SIZE = 4096;
const TEXT = { type: 'string', expected: 'a string' };
const DOTTED_NAME = /^(?:[\p{ID_Start}$_][\p{ID_Continue}$]*(?:\.(?!$)|$))+$/u;
const NAME = {
  type: 'string',
  expected: "a function's name, such as 'add' or 'lib.add'",
  holds: (name: string) => DOTTED_NAME.test(name),
};

let checkedName = 'name';

/** Calls an export of engine/runtime/modules.ts. */
function load(action: string, args: unknown[], discard: boolean): Opening {
  return { request: Request.load, argument: Number(discard), message: encode(action, args) };
}

export function openEval(source: string, options: EvalOptions = {}, prepare: Prepare): Opening {
  check('The source', source, TEXT);
  checkOptions(options, EVAL_RULES);
  const { filename = '<eval>', discardResult = false } = options;
  const unit = prepare(unitOf(filename, source, 'script'));
  if (unit.typescript) return load('runScript', [unit], discardResult);
  const message = encode(unit.source, [filename, unit.cache]);
  return { request: Request.eval, argument: Number(discardResult), message };
}

export function openCall(name: string, args: readonly unknown[], options?: CallOptions): Opening {
  if (name !== checkedName) check('The name', name, NAME);
  checkedName = name;
  if (!Array.isArray(args)) throw new TypeError('The arguments must be an array');
  if (args.length > MAX_ARGUMENTS) throw new RangeError('A call takes at most 65535 arguments');
  checkOptions(options, CALL_RULES);
  const list = [...(args as unknown[])];
  return {
    request: Request.call,
    argument: 0,
    message: encode(name, list),
  };
}

export function openImport(specifier: string, options?: ImportOptions): Opening {
  check('The specifier', specifier, TEXT);
  checkOptions(options, IMPORT_RULES);
  return load('importAs', [specifier, options?.as], true);
}

export function openModule(source: string, options: ModuleOptions = {}, prepare: Prepare): Opening {
  check('The source', source, TEXT);
  checkOptions(options, MODULE_RULES);
  const { filename, format = formatOf(filename ?? ''), as } = options;
  const unit = prepare(unitOf(filename ?? '<module>', source, format));
  return load('runModule', [unit, filename !== undefined, as], true);
}

export function openShare(name: string, buffer: SharedBuffer, options?: ShareOptions): Opening {
  check('The name', name, TEXT);
  if (!(buffer instanceof SharedBuffer)) throw new TypeError('Only a SharedBuffer can be shared');
  checkOptions(options, SHARE_RULES);
  const { length } = buffer.bytes;
  const message = encode(name, [Math.ceil(length / PAGE_SIZE) * PAGE_SIZE, length]);
  return { request: Request.share, argument: Number(buffer.id), message };
}
