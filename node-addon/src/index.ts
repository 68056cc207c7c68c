/// <reference lib="esnext.disposable" preserve="true" />
import { markAsLibrary } from './isolated-vm';

export type { TenantConsole } from './tenant/console';
export { currentSignal } from './channel/current';
export { Domain, type DomainOptions, type DomainStats, type HostEntry } from './domain/domain';
export { type Access, DonkyError, type DonkyErrorCode } from './base/errors';
export type {
  Condition,
  Filter,
  FilterFunction,
  FilterOptions,
  FilterRule,
  Syscall,
  SyscallArgument,
  Verdict,
} from './domain/filter';
export { type Exposed, expose } from './handles/expose';
export type { ScriptFunction } from './handles/script-function';
export type { FetchOptions, SendRequest, SiteFetchOptions } from './http/options';
export type { InspectOptions, Inspector, WaitOptions } from './inspector/options';
export type { Isolation } from './addon/isolation';
export { CodeCache, type CodeCacheOptions } from './modules/code-cache';
export { type NpmResolverOptions, npmResolver } from './modules/npm-resolver';
export type { ModuleFormat, ModuleResolver, ModuleSource } from './modules/source';
export type { NodeCompatOptions } from './tenant/node-compat';
export type {
  CallOptions,
  EvalOptions,
  ImportOptions,
  ModuleOptions,
  ShareOptions,
  TenantOptions,
} from './tenant/options';
export { type PoolOptions, TenantPool } from './tenant/tenant-pool';
export type {
  BindingsContext,
  BindingsFunction,
  BindingsModule,
  ScheduleClaim,
} from './serve/bindings';
export type { HandlerOptions, SiteConfig } from './serve/config';
export { type Handler, createHandler } from './serve/handler';
export type { LogRecord } from './serve/log';
export { SharedBuffer } from './domain/shared-buffer';
export { Snapshot } from './tenant/snapshot';
export type { TenantStats } from './tenant/stats';
export { Tenant } from './tenant/tenant';
export type { Word, Words } from './domain/words';

// So that the package can be installed under the name `isolated-vm`.
export * from './isolated-vm/api';
export * as default from './index';
markAsLibrary(module.exports as object);
