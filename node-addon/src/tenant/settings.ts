// A tenant's options with nothing left out. What a clone leaves out is as in its snapshot's tenant.
import { inspect } from 'node:util';
import { resolveIsolation } from '../addon/isolation';
import type { CallConfig } from '../channel/call';
import { type EngineOptions, configOf } from '../channel/config';
import { copyOfFetch } from '../http/options';
import { type CodeCache, PREPARE } from '../modules/code-cache';
import { type StartWorker, compilerFor } from '../modules/compiler';
import { FOR_NODE } from '../modules/source';
import type { HostSettings } from './host';
import {
  type CallOptions,
  ENGINE,
  FOR_SITE,
  type TenantOptions,
  defaultIsolation,
  engineOf,
} from './options';
import { canonicalLocale, canonicalZone } from './locale';
import { type ProcessSettings, processOf } from './node-compat';

/** They do not change, and hold nothing of the tenant's own, so a snapshot can keep them. */
export interface Settings extends HostSettings {
  readonly engine: EngineOptions;
  readonly defaults: CallConfig;
  readonly codeCache: CodeCache | undefined;
  readonly timeZone: string;
  readonly locale: string;
  /** False if `nodeCompat` was turned off, and undefined if nothing has turned it on. */
  readonly process: ProcessSettings | false | undefined;
}

const MB = 2 ** 20;
const TIMEOUT_MS = 5000;

/** The options that decide what kind of engine a tenant has. */
function engineKindOf(options: TenantOptions): Omit<EngineOptions, 'graceMs' | 'cpuBudgetMs'> {
  return {
    path: engineOf(options)[ENGINE],
    isolation: resolveIsolation(options.isolation ?? defaultIsolation()),
    memoryLimit: (options.memoryMb ?? 128) * MB,
    protectCode: options.protectCode,
    backgroundThreads: options.backgroundThreads,
    keyGroup: options.keyGroup,
    forSite: FOR_SITE in options,
  };
}

/** Throws if `options` ask for another kind of engine than the snapshot has. */
function checkSameKind(options: TenantOptions, saved: EngineOptions): void {
  const same = (name: keyof TenantOptions, wanted: unknown, found: unknown): void => {
    if (wanted === undefined || wanted === found) return;
    throw new RangeError(
      `${name} must be ${inspect(found)}, as in the snapshot, not ${inspect(wanted)}`,
    );
  };
  const { isolation, memoryMb, protectCode, backgroundThreads } = options;
  same('isolation', isolation === 'auto' ? resolveIsolation('auto') : isolation, saved.isolation);
  same('memoryMb', memoryMb, saved.memoryLimit / MB);
  if (protectCode === undefined && backgroundThreads === undefined) return;
  const config = configOf(saved);
  same('protectCode', protectCode, config.protectCode);
  same('backgroundThreads', backgroundThreads, config.threads);
}

export function callConfigOf(options: CallOptions, defaults: CallConfig): CallConfig {
  return {
    timeoutMs: options.timeoutMs ?? defaults.timeoutMs,
    signal: options.signal,
    untilIdle: options.untilIdle,
    turnLimitMs: options.turnLimitMs ?? defaults.turnLimitMs,
    // A call that needs a long turn does not pass that on to the timers that it leaves.
    lastingLimitMs:
      defaults.lastingLimitMs && Math.min(defaults.lastingLimitMs, options.turnLimitMs ?? Infinity),
    functions: options.functions,
  };
}

function defaultsOf(options: TenantOptions, base: CallConfig | undefined): CallConfig {
  const { timeoutMs = base?.timeoutMs ?? TIMEOUT_MS, turnLimitMs = base?.turnLimitMs } = options;
  const { background = base?.lastingLimitMs !== undefined } = options;
  // No deadline would ever stop one of those turns.
  const limitMs = turnLimitMs ?? (timeoutMs < Infinity ? timeoutMs : TIMEOUT_MS);
  const lastingLimitMs = background ? limitMs : undefined;
  return callConfigOf({}, { timeoutMs, turnLimitMs, lastingLimitMs });
}

/** `options` have been checked. `base` is for a clone, and its engine names the snapshot. */
export function settingsOf(
  options: TenantOptions,
  base: Settings | undefined,
  startWorker: StartWorker,
): Settings {
  if (base) checkSameKind(options, base.engine);
  const { codeCache = base?.codeCache, fetch, timeZone, locale, modules = base?.modules } = options;
  const forNode = modules && FOR_NODE in modules && base?.process === undefined ? true : undefined;
  const process = processOf(options.nodeCompat ?? forNode, base?.process);
  const engine = {
    ...(base?.engine ?? { ...engineKindOf(options), forNode: Boolean(process) }),
    graceMs: options.graceMs ?? base?.engine.graceMs ?? 50,
    cpuBudgetMs: options.cpuBudgetMs ?? base?.engine.cpuBudgetMs ?? Infinity,
  };
  return {
    engine,
    defaults: defaultsOf(options, base?.defaults),
    console: options.console ?? base?.console,
    onUnhandledRejection: options.onUnhandledRejection ?? base?.onUnhandledRejection,
    modules,
    codeCache,
    prepare:
      codeCache === base?.codeCache
        ? base?.prepare
        : codeCache?.[PREPARE](compilerFor(engine, startWorker)),
    fetch: fetch ? copyOfFetch(fetch) : base?.fetch,
    timeZone: (timeZone && canonicalZone(timeZone)) ?? base?.timeZone ?? 'UTC',
    locale: (locale && canonicalLocale(locale)) ?? base?.locale ?? 'en-US',
    process,
  };
}
