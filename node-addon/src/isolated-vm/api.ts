export type { CallbackOptions } from '../protocol/isolated-vm/copies';
export type { ReleaseOptions, RunOptions, TransferOptions } from '../protocol/isolated-vm/options';
export {
  Context,
  type ContextEvalClosureOptions,
  type ContextEvalOptions,
  Script,
  type ScriptRunOptions,
} from './context';
export { Callback, ExternalCopy, type ExternalCopyOptions, Reference } from './host-realm';
export { type HeapStatistics, Isolate, type IsolateOptions, NativeModule } from './isolate';
export { Module } from './module';
export type { ScriptInfo, ScriptOrigin } from './resource';
export type { SnapshotScriptInfo } from './snapshot';
