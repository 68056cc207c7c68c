// Context and Script.
import {
  type CallOptions,
  type ReleaseOptions,
  type RunOptions,
  type TransferOptions,
  timeoutOf,
  transferOf,
} from './options';
import type { Realm } from './realm';
import { Resource, type ScriptOrigin, cacheFieldsOf, contextFor, sourceOf } from './resource';
import type { Mode, ResourceHandle } from './transferable';

type EvalOptions = RunOptions & ScriptOrigin & TransferOptions;
type ClosureOptions = CallOptions & ScriptOrigin;
type ScriptOptions = RunOptions & ReleaseOptions & TransferOptions;

/** A global scope, with its own built-in objects. */
export class BaseContext {
  readonly #resource: Resource;
  #global: { release(): void } | undefined;

  constructor(realm: Realm, handle: ResourceHandle) {
    this.#resource = new Resource(realm, this, handle, 'Context is released');
  }

  get global(): unknown {
    const resource = this.#resource;
    return (this.#global ??= resource.realm.unpack({
      kind: 'reference',
      target: resource.handle.target,
    }) as { release(): void });
  }

  eval(code: string, options?: EvalOptions): unknown {
    return this.#eval('async', code, options);
  }

  evalIgnored(code: string, options?: EvalOptions): void {
    this.#eval('ignored', code, options);
  }

  evalSync(code: string, options?: EvalOptions): unknown {
    return this.#eval('sync', code, options);
  }

  evalClosure(code: string, args?: unknown[], options?: ClosureOptions): unknown {
    return this.#evalClosure('async', code, args, options);
  }

  evalClosureIgnored(code: string, args?: unknown[], options?: ClosureOptions): void {
    this.#evalClosure('ignored', code, args, options);
  }

  evalClosureSync(code: string, args?: unknown[], options?: ClosureOptions): unknown {
    return this.#evalClosure('sync', code, args, options);
  }

  release(): boolean {
    try {
      this.#global?.release();
    } catch {
      // The program has released it.
    }
    return this.#resource.release();
  }

  #eval(mode: Mode, code: string, options: EvalOptions | undefined): unknown {
    return this.#resource.perform(mode, () => ({
      name: 'eval',
      args: [transferOf(options), ...sourceOf(code, options)],
      timeout: timeoutOf(options),
    }));
  }

  #evalClosure(mode: Mode, code: string, args?: unknown[], options?: ClosureOptions): unknown {
    return this.#resource.perform(mode, () => ({
      name: 'closure',
      args: [
        transferOf(options?.result),
        ...sourceOf(code, options),
        ...this.#resource.realm.packAll(args, transferOf(options?.arguments)),
      ],
      timeout: timeoutOf(options),
    }));
  }
}

/** Compiled code, which runs in any context of its isolate. */
export class BaseScript {
  readonly #resource: Resource;

  constructor(realm: Realm, handle: ResourceHandle) {
    this.#resource = new Resource(realm, this, handle, 'Script has been released');
    Object.assign(this, cacheFieldsOf(realm, handle.facts));
  }

  run(context: unknown, options?: ScriptOptions): unknown {
    return this.#run('async', context, options);
  }

  runIgnored(context: unknown, options?: ScriptOptions): void {
    this.#run('ignored', context, options);
  }

  runSync(context: unknown, options?: ScriptOptions): unknown {
    return this.#run('sync', context, options);
  }

  release(): void {
    this.#resource.release();
  }

  #run(mode: Mode, context: unknown, options: ScriptOptions | undefined): unknown {
    try {
      return this.#resource.perform(mode, (script) => ({
        name: 'run',
        args: [transferOf(options), contextFor(script, context)],
        timeout: timeoutOf(options),
      }));
    } finally {
      if (options?.release) this.#resource.release();
    }
  }
}
