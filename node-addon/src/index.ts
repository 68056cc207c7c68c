/// <reference lib="esnext.disposable" preserve="true" />
export type { TenantConsole } from './console';
export { type Access, DonkyError, type DonkyErrorCode } from './errors';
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
  TenantOptions,
} from './options';
export { TenantPool } from './pool';
export type { TenantStats } from './stats';
export { Tenant } from './tenant';
