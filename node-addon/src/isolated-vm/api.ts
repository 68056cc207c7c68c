// The library's exports: the classes, with the types that users see.
/* eslint-disable @typescript-eslint/no-explicit-any -- programs for isolated-vm expect `any` */
import { Received } from '../protocol/isolated-vm/reference';
import * as classes from './classes';
import { HOST } from './host-realm';
import * as isolates from './isolate';
import type * as Public from './types/classes';

export type * from './types/classes';
export type * from './types/options';
export { lib } from './classes';

/** As in isolated-vm, nothing can change what a handle's methods do. */
function frozen(type: { prototype: object }): unknown {
  const members = Object.getOwnPropertyDescriptors(Object.getPrototypeOf(type.prototype) as object);
  if (Object.getPrototypeOf(type.prototype) !== Object.prototype) {
    Object.defineProperties(type.prototype, { ...members, constructor: { value: type } });
  }
  Object.freeze(type.prototype);
  return type;
}

export const Callback = frozen(classes.Callback) as typeof Public.Callback;
export const Context = frozen(classes.Context) as typeof Public.Context;
export const ExternalCopy = frozen(classes.ExternalCopy) as typeof Public.ExternalCopy;
export const Isolate = frozen(isolates.Isolate) as typeof Public.Isolate;
export const Module = frozen(classes.Module) as typeof Public.Module;
export const NativeModule = frozen(classes.NativeModule) as typeof Public.NativeModule;
export const Reference = frozen(classes.Reference) as typeof Public.Reference;
export const Script = frozen(classes.Script) as typeof Public.Script;

export type Callback<T extends (...args: any[]) => any = any> = Public.Callback<T>;
export type Context = Public.Context;
export type ExternalCopy<T = any> = Public.ExternalCopy<T>;
export type Isolate = Public.Isolate;
export type Module = Public.Module;
export type NativeModule = Public.NativeModule;
export type Reference<T = any> = Public.Reference<T>;
export type Script = Public.Script;

const RESOURCES = {
  isolate: isolates.Isolate,
  context: classes.Context,
  script: classes.Script,
  module: classes.Module,
};

HOST.present = (handle) => {
  if ('facts' in handle && handle.kind !== 'memory')
    return new RESOURCES[handle.kind](new Received(handle));
  if ('target' in handle) return new classes.Reference(new Received(handle.target));
  if ('serialized' in handle) return new classes.ExternalCopy(new Received(handle.serialized));
  return handle.kind === 'lib' ? classes.lib : (module.exports as object);
};

// A guest that has the library can get a reference to this object.
Object.freeze(module.exports);
