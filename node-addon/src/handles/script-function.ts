// What the host holds of a script's function.
import type { CallOptions } from '../tenant/options';
import { watched } from './call-promise';

/**
 * A function that stays in its tenant. Calling it is a call into that tenant, with copies of the
 * arguments and no `this`. A failure that nothing handles goes to the tenant's `onUnhandledRejection`.
 */
export interface ScriptFunction<
  Args extends unknown[] = unknown[],
  Result = unknown,
> extends Disposable {
  (...args: Args): Promise<Result>;
  /** The same call on the caller's thread, as `callSync` makes it. */
  sync(...args: Args): Result;
  /** The same function, with these options added for each of its calls. */
  with(options: CallOptions): ScriptFunction<Args, Result>;
  /** Lets the tenant collect the function. Calls that have been made go on, and later ones fail. */
  dispose(): void;
  /** Whether it has been disposed, or its tenant has been reset or has ended. */
  readonly disposed: boolean;
}

/** One script's function, whatever the options. */
export interface Target {
  readonly disposed: boolean;
  call(args: unknown[], options: CallOptions | undefined): Promise<unknown>;
  callSync(args: unknown[], options: CallOptions | undefined): unknown;
  /** Throws for a wrong option. */
  check(options: CallOptions): void;
  dispose(): void;
  /** For a failure that nothing has handled. */
  report(error: unknown): void;
}

/** Its instance is the function that it is given, with the subclass's members. */
// eslint-disable-next-line @typescript-eslint/no-extraneous-class -- as it says
class Callable {
  constructor(fn: object) {
    return Object.setPrototypeOf(fn, new.target.prototype) as Callable;
  }
}
Object.setPrototypeOf(Callable.prototype, Function.prototype);

/** An Event cannot be copied, and leads to its target. */
function dataOfEvent(event: unknown): unknown {
  if (!(event instanceof Event)) return event;
  const fields = ['type', 'detail', 'data'].filter((name) => name in event);
  return Object.fromEntries(fields.map((name) => [name, Reflect.get(event, name)]));
}

/** The target of a ScriptFunction, and undefined for anything else. */
export let targetOf: (value: object) => Target | undefined;

class StandIn extends Callable {
  readonly #target: Target;
  readonly #options: CallOptions | undefined;
  /** The stand-in with no options. The tenant keeps its function for as long as that lives. */
  readonly #first: StandIn;

  static {
    targetOf = (value) => (#target in value ? value.#target : undefined);
  }

  constructor(target: Target, options?: CallOptions, first?: StandIn) {
    super(function (this: unknown, ...args: unknown[]) {
      const report = target.report.bind(target);
      if (!(this instanceof EventTarget)) return watched(target.call(args, options), report);
      // It would throw a listener's rejection as the process's uncaught exception.
      void watched(target.call(args.map(dataOfEvent), options), report);
      return undefined;
    });
    this.#target = target;
    this.#options = options;
    this.#first = first ?? this;
  }

  get disposed(): boolean {
    return this.#target.disposed;
  }

  /** It is bound, so that it can be a comparator or a replacer. */
  get sync(): (...args: unknown[]) => unknown {
    return (...args) => this.#target.callSync(args, this.#options);
  }

  with(options: CallOptions): StandIn {
    this.#target.check(options);
    return new StandIn(this.#target, { ...this.#options, ...options }, this.#first);
  }

  dispose(): void {
    this.#target.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

export const newScriptFunction = (target: Target): object => new StandIn(target);
