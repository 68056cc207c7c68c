/// <reference lib="esnext.disposable" preserve="true" />
export type { TenantConsole } from './console';
export { type Access, DonkyError, type DonkyErrorCode } from './errors';
export type { Isolation } from './isolation';
export type { CallOptions, EvalOptions, TenantOptions } from './options';
export type { TenantStats } from './stats';
export { Tenant } from './tenant';
