// A site's `env`: that of its settings, then its `services`, then what the operator's module gives it.
import { Exposed } from '../handles/expose';
import { encodeGlobals } from '../values/globals';
import { type BindingsFunction, reasonOf } from './bindings';

type Env = Record<string, unknown>;

const BINDINGS_MS = 10_000;

/** The site that each value from `service` stands for. */
const targets = new WeakMap<object, string>();

/** The tenant replaces its `fetch`. See `bindServices` in engine/runtime/http/fetch.ts. */
function service(name: string): object {
  if (typeof name !== 'string') throw new TypeError("service() must be given a site's name");
  const fetch = (): never => {
    throw new TypeError('A service binding works only inside a site, as part of its env');
  };
  const stub = Object.freeze({ fetch });
  targets.set(stub, name);
  return stub;
}

/**
 * The service bindings at any depth of `env`, each with its site. One that was made and left out gives
 * no right. It throws if no site can be given `env`.
 */
export function servicesIn(env: Env): [object, string][] {
  const found = new Map<object, string>();
  const describe = (value: object): [] | undefined => {
    const name = targets.get(value);
    if (name !== undefined) found.set(value, name);
    return value instanceof Exposed ? [] : undefined;
  };
  encodeGlobals(undefined, env, 'env', () => 0, { describe });
  return [...found];
}

/** The log shows an error's stack, and the one that matters is in `reason`. */
function failure(reason: string): Error {
  const error = new Error(`The bindings failed. ${reason}`);
  error.stack = String(error);
  return error;
}

async function ask(envOf: BindingsFunction, site: string, env: Env): Promise<Env> {
  let timer: NodeJS.Timeout | undefined;
  try {
    const asked = envOf(site, { env, service });
    if (asked === undefined) return {};
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => {
        reject(new Error(`They gave nothing in ${String(BINDINGS_MS / 1000)} seconds`));
      }, BINDINGS_MS).unref();
    });
    const given: unknown = (await Promise.race([asked, late])) ?? {};
    const isRecord = typeof given === 'object' && !(Symbol.iterator in (given as object));
    if (!isRecord || given instanceof Exposed) throw new TypeError('They must give a plain object');
    servicesIn(given as Env);
    return given as Env;
  } catch (error) {
    throw failure(reasonOf(error));
  } finally {
    clearTimeout(timer);
  }
}

/** It fails if `envOf` throws, hangs, or gives what cannot cross. */
export async function envOfSite(
  site: string,
  { env, services }: { env: Env; services: Record<string, string> },
  envOf: BindingsFunction,
): Promise<Env> {
  const bound = Object.entries(services).map(([key, name]) => [key, service(name)] as const);
  return { ...env, ...Object.fromEntries(bound), ...(await ask(envOf, site, { ...env })) };
}
