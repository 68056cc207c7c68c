// What isolates, contexts, scripts and modules share: a hold on something in an isolate, and a source.
import type { Realm } from './realm';
import {
  type Fact,
  type Mode,
  type Operation,
  type ResourceHandle,
  type Target,
  type Transferable,
  handleOf,
  makeTransferable,
} from './transferable';

export interface ScriptOrigin {
  filename?: string | undefined;
  lineOffset?: number | undefined;
  columnOffset?: number | undefined;
}

export function sourceOf(code: unknown, origin: ScriptOrigin | undefined): Transferable[] {
  if (typeof code !== 'string') throw new TypeError('The code must be a string');
  const filename: unknown = origin?.filename ?? '<isolated-vm>';
  if (typeof filename !== 'string') throw new TypeError('`filename` must be a string');
  return [code, filename, (origin?.lineOffset ?? 0) | 0, (origin?.columnOffset ?? 0) | 0];
}

/** For a snapshot: the warm-up script, and then the four parts of each script's source. */
export function scriptsOf(scripts: unknown, warmUp: unknown): Transferable[] {
  if (!Array.isArray(scripts)) throw new TypeError('`scripts` must be an array');
  warmUp ??= undefined;
  if (warmUp !== undefined && typeof warmUp !== 'string') {
    throw new TypeError('The warm-up script must be a string');
  }
  const parts: Transferable[] = [warmUp];
  for (let i = 0; i < scripts.length; i++) {
    const script = scripts[i] as (ScriptOrigin & { code?: unknown }) | undefined;
    const code = script?.code;
    if (typeof code !== 'string') throw new TypeError('`code` property is required');
    parts.push(...sourceOf(code, script));
  }
  return parts;
}

/** Undefined unless `wrapper` is of that kind. It throws if that has been released. */
export function resourceOf(wrapper: unknown, kind: string): ResourceHandle | undefined {
  const handle = handleOf(wrapper);
  return handle && 'facts' in handle && handle.kind === kind ? handle : undefined;
}

/** `context` as an argument for an operation on `user`. */
export function contextFor(user: Target, context: unknown): ResourceHandle {
  const handle = resourceOf(context, 'context');
  if (!handle) throw new TypeError('The first argument must be a Context');
  if (handle.target.home !== user.home) throw new Error('Invalid context');
  return handle;
}

/** One wrapper's hold on its target. */
export class Resource {
  #handle: ResourceHandle | undefined;

  /** `facts` are what goes with it to another isolate. */
  constructor(
    readonly realm: Realm,
    wrapper: object,
    handle: ResourceHandle,
    readonly releasedMessage: string,
    facts: Fact[] = [],
  ) {
    this.#handle = { ...handle, facts };
    handle.target.retain();
    makeTransferable(wrapper, () => this.handle);
  }

  get handle(): ResourceHandle {
    if (!this.#handle) throw new Error(this.releasedMessage);
    return this.#handle;
  }

  perform(mode: Mode, prepare: (target: Target) => Operation): unknown {
    return this.realm.perform(
      mode,
      () => {
        const { target } = this.handle;
        return [target, prepare(target)];
      },
      true,
    );
  }

  /** Returns whether it was held. */
  release(): boolean {
    const handle = this.#handle;
    this.#handle = undefined;
    handle?.target.release();
    return handle !== undefined;
  }
}

/** The fields that a compiled script or module has, if it was given or asked for a cache. */
export function cacheFieldsOf(realm: Realm, [rejected, cache]: Fact[]): object {
  const copyOf = (bytes: Uint8Array): unknown =>
    realm.unpack({ kind: 'external', serialized: realm.copy(bytes.slice().buffer) });
  return {
    ...(typeof rejected === 'boolean' && { cachedDataRejected: rejected }),
    ...(cache instanceof Uint8Array && { cachedData: copyOf(cache) }),
  };
}
