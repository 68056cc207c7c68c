/// <reference lib="esnext.disposable" preserve="true" />
import { markAsLibrary } from './isolated-vm';

export type { TenantConsole } from './console';
export { Domain, type DomainStats } from './domain';
export type { DomainOptions, HostEntry } from './domain-options';
export { type Access, DonkyError, type DonkyErrorCode } from './errors';
export type {
  Condition,
  Filter,
  FilterFunction,
  FilterOptions,
  FilterRule,
  Syscall,
  SyscallArgument,
  Verdict,
} from './filter';
export type { Isolation } from './isolation';
export { CodeCache } from './modules/code-cache';
export { npmResolver } from './modules/npm-resolver';
export type { ModuleFormat, ModuleResolver, ModuleSource } from './modules/source';
export type {
  CallOptions,
  CodeCacheOptions,
  EvalOptions,
  ImportOptions,
  ModuleOptions,
  PoolOptions,
  ShareOptions,
  TenantOptions,
} from './options';
export { TenantPool } from './pool';
export type { HandlerOptions, SiteConfig } from './serve/config';
export { type Handler, createHandler } from './serve/handler';
export type { LogRecord } from './serve/log';
export { SharedBuffer } from './shared-buffer';
export type { TenantStats } from './stats';
export { Tenant } from './tenant';
export type { Word, Words } from './words';

// So that the package can be installed under the name `isolated-vm`.
export {
  Callback,
  Context,
  ExternalCopy,
  Isolate,
  Module,
  NativeModule,
  Reference,
  Script,
} from './isolated-vm';
export * as default from './index';
markAsLibrary(module.exports as object);
