// The library as the scripts of one context see it. Each of its objects is an empty wrapper of that
// context's, and the object that does the work is inside it, where no script can reach.
import { BaseContext, BaseScript } from '../../../protocol/isolated-vm/context';
import {
  BaseExternalCopy,
  type CallbackOptions,
  type ExternalCopyOptions,
  makeCallback,
  totalExternalSize,
} from '../../../protocol/isolated-vm/copies';
import { BaseIsolate, configOf, unsupported } from '../../../protocol/isolated-vm/isolate';
import { hrtime } from '../../../protocol/isolated-vm/lib';
import type { AnyFunction } from '../../../protocol/isolated-vm/local-target';
import { BaseModule } from '../../../protocol/isolated-vm/module';
import { Transfer } from '../../../protocol/isolated-vm/options';
import type { Realm } from '../../../protocol/isolated-vm/realm';
import { BaseReference, Received } from '../../../protocol/isolated-vm/reference';
import { scriptsOf } from '../../../protocol/isolated-vm/resource';
import {
  type Handle,
  type Transferable,
  handleOf,
} from '../../../protocol/isolated-vm/transferable';
import { host } from './host';

type Run = (args: unknown[], receiver: unknown) => unknown;

type ScriptRealm = Realm & { readonly objectPrototype: object };

const CLASSES = {
  Callback: undefined,
  Context: BaseContext,
  ExternalCopy: BaseExternalCopy,
  Isolate: BaseIsolate,
  Module: BaseModule,
  NativeModule: undefined,
  Reference: BaseReference,
  Script: BaseScript,
};

type Kind = keyof typeof CLASSES;

const RESOURCES = {
  isolate: 'Isolate',
  context: 'Context',
  script: 'Script',
  module: 'Module',
} as const;
const DEBUGGING = ['createInspectorSession', 'startCpuProfiler', 'stopCpuProfiler'];

const insides = new WeakMap<object, object>();
const wrappers = new WeakMap<object, object>();
let lastTime = 0n;

/** The clock is coarse, and programs expect each reading to be later than the last. */
function nanoseconds(): bigint {
  const time = BigInt(Math.round(engine.now() * 10)) * 100_000n;
  return (lastTime = time > lastTime ? time : lastTime + 1n);
}

export class Library {
  readonly #realm: ScriptRealm;
  readonly #classes: Partial<Record<Kind, { prototype: object }>> = {};
  #exports: object | undefined;

  constructor(realm: ScriptRealm) {
    this.#realm = realm;
  }

  wrapperOf(inside: object): object {
    return wrappers.get(inside) ?? inside;
  }

  present(handle: Handle): object {
    const realm = this.#realm;
    if ('facts' in handle && handle.kind !== 'memory') {
      const kind = RESOURCES[handle.kind];
      return this.#wrap(kind, new CLASSES[kind](realm, handle));
    }
    if ('target' in handle) {
      return this.#wrap('Reference', new BaseReference(realm, new Received(handle.target)));
    }
    if ('serialized' in handle) {
      return this.#wrap(
        'ExternalCopy',
        new BaseExternalCopy(realm, new Received(handle.serialized)),
      );
    }
    return handle.kind === 'lib' ? this.#lib() : (this.#exports ??= this.#newExports());
  }

  #wrap(kind: Kind, inside: object): object {
    const wrapper = this.#realm.newToken(() => handleOf(inside) ?? { kind: 'lib' });
    insides.set(wrapper, inside);
    Object.setPrototypeOf(wrapper, this.#classOf(kind).prototype);
    if (kind !== 'Script' && kind !== 'Module') return Object.freeze(wrapper);
    wrappers.set(inside, wrapper);
    return Object.defineProperties(wrapper, Object.getOwnPropertyDescriptors(inside));
  }

  #construct(kind: Kind, value: unknown, options: unknown): unknown {
    const realm = this.#realm;
    switch (kind) {
      case 'Reference':
        return this.#wrap(kind, new BaseReference(realm, value, options as undefined));
      case 'ExternalCopy':
        return this.#wrap(kind, new BaseExternalCopy(realm, value, options as ExternalCopyOptions));
      case 'Callback': {
        const inside = {};
        makeCallback(realm, inside, value, options as CallbackOptions);
        return this.#wrap(kind, inside);
      }
      case 'Isolate': {
        const { memoryLimit, inspector, snapshot, onUnhandledRejection, importer } = configOf(
          realm,
          value,
        );
        if (inspector) throw unsupported('the inspector inside an isolate');
        const handler = onUnhandledRejection && realm.packFunction(onUnhandledRejection, 'ignored');
        return this.#askHost('createIsolate', [memoryLimit, snapshot, handler, importer]);
      }
      case 'NativeModule':
        throw unsupported('native modules');
      default:
        throw new TypeError(`${kind} constructor is private`);
    }
  }

  #askHost(name: string, args: Transferable[]): unknown {
    return this.#realm.resultOf(host.isolate.sync({ name, args }));
  }

  #method(object: object, name: string, run: Run, isGetter = false): void {
    const method = this.#realm.newFunction(run) as () => unknown;
    Object.defineProperty(object, name, isGetter ? { get: method } : { value: method });
  }

  #classOf(kind: Kind): { prototype: object } {
    const known = this.#classes[kind];
    if (known) return known;
    const type = this.#realm.newFunction(([value, options], receiver) => {
      if (!Object.prototype.isPrototypeOf.call(type.prototype, receiver as object)) {
        throw new TypeError(`\`${kind}\` must be called with \`new\``);
      }
      return this.#construct(kind, value, options);
    }) as { prototype: object };
    const members = Object.getOwnPropertyDescriptors(CLASSES[kind]?.prototype ?? {});
    for (const [name, member] of Object.entries(members)) {
      if (name === 'constructor') continue;
      const { get, value: own } = member as { get?: AnyFunction; value: AnyFunction };
      const run: Run = (args, wrapper) =>
        Reflect.apply(get ?? own, insides.get(wrapper as object), args) as unknown;
      this.#method(type.prototype, name, run, get !== undefined);
    }
    if (kind === 'ExternalCopy') this.#method(type, 'totalExternalSize', totalExternalSize, true);
    if (kind === 'Isolate') this.#finishIsolate(type);
    Object.freeze(type.prototype);
    return (this.#classes[kind] = Object.defineProperty(type, 'name', { value: kind }));
  }

  #finishIsolate(type: { prototype: object }): void {
    for (const name of DEBUGGING) {
      this.#method(type.prototype, name, () => {
        throw unsupported('the inspector or the CPU profiler inside an isolate');
      });
    }
    this.#method(type, 'createSnapshot', ([scripts, warmUp]) =>
      this.#askHost('createSnapshot', scriptsOf(scripts, warmUp)),
    );
  }

  #lib(): object {
    const realm = this.#realm;
    const lib = realm.newToken(() => ({ kind: 'lib' }));
    this.#method(lib, 'hrtime', ([since]) =>
      realm.unpack(realm.pack(hrtime(nanoseconds(), since), Transfer.copy)),
    );
    return Object.freeze(lib);
  }

  #newExports(): object {
    const classes = Object.create(this.#realm.objectPrototype) as object;
    for (const kind of Object.keys(CLASSES) as Kind[]) {
      Object.defineProperty(classes, kind, { value: this.#classOf(kind), enumerable: true });
    }
    const library = this.#realm.newToken(() => ({ kind: 'library' }));
    Object.defineProperty(library, 'lib', { value: this.#lib(), enumerable: true });
    return Object.freeze(Object.setPrototypeOf(library, Object.freeze(classes)) as object);
  }
}
