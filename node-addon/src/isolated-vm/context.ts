// Context and Script.
import {
  type CallOptions,
  type ReleaseOptions,
  type RunOptions,
  type TransferOptions,
  transferOf,
  timeoutOf,
} from '../protocol/isolated-vm/options';
import type { Handle, Mode } from '../protocol/isolated-vm/transferable';
import { Received } from '../protocol/isolated-vm/reference';
import type { GuestTarget } from './guest-target';
import { type ExternalCopy, HOST, Reference } from './host-realm';
import {
  type Made,
  Resource,
  type ScriptOrigin,
  cacheFieldsOf,
  keepInHost,
  sourceOf,
} from './resource';

/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-return --
   what crosses has no type, and programs for isolated-vm expect `any` */

export type ContextEvalOptions = RunOptions & ScriptOrigin & TransferOptions;
export type ContextEvalClosureOptions = CallOptions & ScriptOrigin;
export type ScriptRunOptions = RunOptions & ReleaseOptions & TransferOptions;

const resources = new WeakMap<object, Resource>();

/** @internal `context` as an argument for an operation on `user`. */
export function contextFor(user: Resource, context: Context): Handle {
  const resource = resources.get(context);
  if (!resource) throw new TypeError('The first argument must be a Context');
  return resource.handleFor(user, 'Invalid context');
}

/** A global scope, with its own built-in objects. */
export class Context {
  readonly #resource: Resource;
  #global: Reference | undefined;

  /** @internal */
  constructor(global: GuestTarget) {
    this.#resource = new Resource(global, 'Context is released');
    resources.set(this, this.#resource);
    keepInHost(this);
  }

  get global(): Reference {
    return (this.#global ??= new Reference(new Received(this.#resource.target)));
  }

  eval(code: string, options?: ContextEvalOptions): Promise<any> {
    return this.#eval('async', code, options);
  }

  evalIgnored(code: string, options?: ContextEvalOptions): void {
    this.#eval('ignored', code, options);
  }

  evalSync(code: string, options?: ContextEvalOptions): any {
    return this.#eval('sync', code, options);
  }

  /** Runs `code` as the body of a function of `$0`, `$1` and so on. */
  evalClosure(code: string, args?: unknown[], options?: ContextEvalClosureOptions): Promise<any> {
    return this.#evalClosure('async', code, args, options);
  }

  evalClosureIgnored(code: string, args?: unknown[], options?: ContextEvalClosureOptions): void {
    this.#evalClosure('ignored', code, args, options);
  }

  evalClosureSync(code: string, args?: unknown[], options?: ContextEvalClosureOptions): any {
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

  #eval(mode: Mode, code: string, options: ContextEvalOptions | undefined): any {
    return this.#resource.perform(mode, () => ({
      name: 'eval',
      args: [transferOf(options), ...sourceOf(code, options)],
      timeout: timeoutOf(options),
    }));
  }

  #evalClosure(
    mode: Mode,
    code: string,
    args?: unknown[],
    options?: ContextEvalClosureOptions,
  ): any {
    return this.#resource.perform(mode, () => ({
      name: 'closure',
      args: [
        transferOf(options?.result),
        ...sourceOf(code, options),
        ...HOST.packAll(args, transferOf(options?.arguments)),
      ],
      timeout: timeoutOf(options),
    }));
  }
}

/** Compiled code, which runs in any context of its isolate. */
export class Script {
  declare readonly cachedData?: ExternalCopy<ArrayBuffer>;
  declare readonly cachedDataRejected?: boolean;
  readonly #resource: Resource;

  /** @internal */
  constructor(...[target, facts]: Made) {
    this.#resource = new Resource(target, 'Script has been released');
    keepInHost(Object.assign(this, cacheFieldsOf(facts)));
  }

  run(context: Context, options?: ScriptRunOptions): Promise<any> {
    return this.#run('async', context, options);
  }

  runIgnored(context: Context, options?: ScriptRunOptions): void {
    this.#run('ignored', context, options);
  }

  runSync(context: Context, options?: ScriptRunOptions): any {
    return this.#run('sync', context, options);
  }

  release(): void {
    this.#resource.release();
  }

  #run(mode: Mode, context: Context, options: ScriptRunOptions | undefined): any {
    try {
      return this.#resource.perform(mode, () => ({
        name: 'run',
        args: [transferOf(options), contextFor(this.#resource, context)],
        timeout: timeoutOf(options),
      }));
    } finally {
      if (options?.release) this.release();
    }
  }
}
