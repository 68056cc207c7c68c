// The operator's module, which gives each site an `env` of its own.
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { FUNCTION, type Rule, check } from '../base/check';
import { describeThrown } from '../tenant/console';
import { isError } from '../values/host-errors';
import type { Log } from './log';

type Env = Record<string, unknown>;

export interface BindingsContext {
  /** The `env` in the site's settings. */
  env: Env;
  /** Gives a value for `env`, whose `fetch` calls the site `name`. */
  service(name: string): object;
}

/** What it gives is merged over the `env` in the site's settings. `site` is the folder's name. */
export type BindingsFunction = (
  site: string,
  context: BindingsContext,
) => Env | undefined | Promise<Env | undefined>;

export interface ScheduleClaim {
  site: string;
  cron: string;
  /** In milliseconds since 1970. It is the same on every replica. */
  scheduledTime: number;
}

export interface BindingsModule {
  default?: BindingsFunction | undefined;
  /** Whether this replica should run the event. */
  claimSchedule?: ((claim: ScheduleClaim) => boolean | Promise<boolean>) | undefined;
  /** Called once the sites have ended. */
  close?: (() => unknown) | undefined;
}

/** @internal A module with nothing left out. */
export interface Bindings {
  envOf: BindingsFunction;
  claimSchedule(claim: ScheduleClaim): Promise<boolean>;
  /** It never rejects. */
  close(log: Log): Promise<void>;
}

/** @internal For the log. It has no field of an error's, as libraries hang credentials on those. */
export const reasonOf = (thrown: unknown): string =>
  isError(thrown) ? (thrown.stack ?? String(thrown)) : describeThrown(thrown);

const EXPORTS = ['default', 'claimSchedule', 'close'] as const;

/** Node gives the `module.exports` of a CommonJS module as its default export. */
function exportsOf(given: object): Record<keyof BindingsModule, unknown> {
  const outer = (typeof given === 'function' ? { default: given } : given) as Env;
  const inner = Object(outer.default) as Env;
  return {
    default: typeof outer.default === 'object' && hasExport(inner) ? inner.default : outer.default,
    claimSchedule: outer.claimSchedule ?? inner.claimSchedule,
    close: outer.close ?? inner.close,
  };
}

const hasExport = (module: Env): boolean => EXPORTS.some((name) => module[name] !== undefined);

function checkModule(given: object): void {
  const found = exportsOf(given);
  // The value is not shown: a module that exports an `env` by mistake has secrets in it.
  if (
    typeof found.default !== 'function' &&
    (found.default !== undefined || !found.claimSchedule)
  ) {
    throw new TypeError('The bindings must be a function, as in `export default (site) => ({})`');
  }
  for (const name of EXPORTS) if (found[name] !== undefined) check(name, found[name], FUNCTION);
}

/** @internal */
export const BINDINGS: Rule = {
  type: ['function', 'object'],
  expected: 'a function, or a module whose default export is one',
  holds: (given: object) => {
    checkModule(given);
    return true;
  },
};

/** @internal `given` has passed BINDINGS. */
export function bindingsOf(given: BindingsFunction | BindingsModule = {}): Bindings {
  const module = exportsOf(given) as BindingsModule;
  return {
    envOf: module.default ?? (() => undefined),
    claimSchedule: async (claim) => (module.claimSchedule ? module.claimSchedule(claim) : true),
    async close(log) {
      try {
        await module.close?.();
      } catch (error) {
        log('error', 'error', { message: `The bindings did not close. ${reasonOf(error)}` });
      }
    },
  };
}

/** @internal Imports an ES module or a CommonJS one, for the option `bindings`. */
export async function loadBindings(file: string): Promise<BindingsModule> {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new Error(`There is no bindings module ${file}`);
  }
  try {
    const module = (await import(pathToFileURL(resolve(file)).href)) as BindingsModule;
    checkModule(module);
    return module;
  } catch (error) {
    const why = error instanceof Error ? `${error.name}: ${error.message}` : String(error);
    throw new Error(`The bindings module ${file} cannot be used. ${why}`, { cause: error });
  }
}
