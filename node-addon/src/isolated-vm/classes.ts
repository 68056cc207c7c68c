// The classes that a program uses in the host, other than Isolate. types/ has what users see of them.
import { types } from 'node:util';
import { DonkyError } from '../base/errors';
import { BaseContext, BaseScript } from '../protocol/isolated-vm/context';
import {
  BaseExternalCopy,
  type CallbackOptions,
  type ExternalCopyOptions,
  makeCallback,
  totalExternalSize,
} from '../protocol/isolated-vm/copies';
import { hrtime } from '../protocol/isolated-vm/lib';
import { BaseModule } from '../protocol/isolated-vm/module';
import { BaseReference, Received } from '../protocol/isolated-vm/reference';
import {
  type ResourceHandle,
  type Serialized,
  handleOf,
  makeTransferable,
} from '../protocol/isolated-vm/transferable';
import { HOST, wholeViews } from './host-realm';

export function unsupported(what: string): DonkyError {
  return new DonkyError('ERR_DONKY_UNSUPPORTED', `Donky does not support ${what}`);
}

function handleIn(given: unknown, name: string): ResourceHandle {
  const handle = Received.contentOf(given);
  if (!handle) throw new TypeError(`${name} constructor is private`);
  return handle as ResourceHandle;
}

export class Reference extends BaseReference {
  constructor(value: unknown, options?: { unsafeInherit?: boolean }) {
    super(HOST, value, options);
    Object.freeze(this);
  }
}

export class ExternalCopy extends BaseExternalCopy {
  static get totalExternalSize(): number {
    return totalExternalSize();
  }

  constructor(value: unknown, options?: ExternalCopyOptions) {
    super(HOST, value, options);
    Object.freeze(this);
    if (!ArrayBuffer.isView(value) || Buffer.isBuffer(value)) return;
    if (value.byteLength < value.buffer.byteLength && types.isArrayBuffer(value.buffer)) {
      wholeViews.set(contentsOf(this), structuredClone(value));
    }
  }
}

export const contentsOf = (copy: ExternalCopy): Serialized =>
  (handleOf(copy) as { serialized: Serialized }).serialized;

// eslint-disable-next-line @typescript-eslint/no-extraneous-class -- isolated-vm's has no methods
export class Callback {
  constructor(fn: unknown, options?: CallbackOptions) {
    makeCallback(HOST, this, fn, options);
    Object.freeze(this);
  }
}

export class Context extends BaseContext {
  constructor(given: unknown) {
    super(HOST, handleIn(given, 'Context'));
    Object.freeze(this);
  }
}

export class Script extends BaseScript {
  constructor(given: unknown) {
    super(HOST, handleIn(given, 'Script'));
  }
}

export class Module extends BaseModule {
  constructor(given: unknown) {
    super(HOST, handleIn(given, 'Module'));
  }
}

// eslint-disable-next-line @typescript-eslint/no-extraneous-class -- isolated-vm's name
export class NativeModule {
  constructor(filename: string) {
    throw unsupported(`native modules, such as ${filename}`);
  }
}

export const lib = Object.freeze({
  hrtime: (since?: [number, number]) => hrtime(process.hrtime.bigint(), since),
});

makeTransferable(lib, () => ({ kind: 'lib' }));
