import { type Steps, atOnce, eventually, graphOf } from '../linker';
import type { AnyFunction } from './local-target';
import { type RunOptions, Transfer, timeoutOf } from './options';
import { expect } from './peer';
import type { Realm } from './realm';
import { Resource, cacheFieldsOf, contextFor, resourceOf } from './resource';
import type { Mode, ResourceHandle } from './transferable';

type EvaluateOptions = RunOptions & { promise?: boolean | undefined };

/** Where each fact is in a module's handle, after those of its cache. */
const [SERIAL, INSTANTIATED, SPECIFIERS] = [2, 3, 4];

/** A module as the resolver gave it. */
interface Found {
  wrapper: unknown;
  handle: ResourceHandle;
}

export function moduleOf(wrapper: unknown): ResourceHandle {
  const handle = resourceOf(wrapper, 'module');
  if (!handle) throw new TypeError('Resolved dependency was not `Module`');
  return handle;
}

/** An ES module. */
export class BaseModule {
  readonly #resource: Resource;
  readonly #specifiers: unknown[];

  constructor(realm: Realm, handle: ResourceHandle) {
    const { facts } = handle;
    this.#specifiers = facts.slice(SPECIFIERS);
    expect(this.#specifiers.every((specifier) => typeof specifier === 'string'));
    const lasting = [undefined, undefined, ...facts.slice(SERIAL)];
    this.#resource = new Resource(realm, this, handle, 'Module has been released', lasting);
    Object.assign(this, cacheFieldsOf(realm, facts));
  }

  get dependencySpecifiers(): unknown {
    const { realm } = this.#resource;
    return realm.unpack(realm.pack(this.#specifiers, Transfer.copy));
  }

  get namespace(): unknown {
    return this.#resource.perform('sync', () => ({ name: 'namespace', args: [] }));
  }

  instantiate(context: unknown, resolve: AnyFunction): unknown {
    return this.#resource.realm.adoptPromise(eventually(this.#link('async', context, resolve)));
  }

  instantiateSync(context: unknown, resolve: AnyFunction): void {
    atOnce(this.#link('sync', context, resolve));
  }

  evaluate(options?: EvaluateOptions): unknown {
    return this.#evaluate('async', options);
  }

  evaluateSync(options?: EvaluateOptions): unknown {
    return this.#evaluate('sync', options);
  }

  release(): void {
    this.#resource.release();
  }

  *#link(mode: Mode, context: unknown, resolve: AnyFunction): Steps<void> {
    const { realm, handle: own } = this.#resource;
    const place = contextFor(own.target, context);
    if (typeof resolve !== 'function') throw new TypeError('The resolver must be a function');
    // One module may have many wrappers, and a cycle must end all the same.
    const known = new Map<unknown, Found>();
    const find = (wrapper: unknown): Found => {
      const handle = moduleOf(wrapper);
      if (handle.target.home !== own.target.home) {
        throw new Error('The module belongs to another isolate');
      }
      const found = known.get(handle.facts[SERIAL]) ?? { wrapper, handle };
      known.set(handle.facts[SERIAL], found);
      return found;
    };
    const graph = yield* graphOf(find(realm.wrapperOf(this)), {
      needsLinking: ({ handle }) => handle.facts[INSTANTIATED] !== true,
      *importsOf({ wrapper, handle }) {
        const ask = (specifier: unknown): unknown =>
          realm.apply(resolve, undefined, [specifier, wrapper]);
        const specifiers = handle.facts.slice(SPECIFIERS);
        if (mode === 'sync') return specifiers.map((specifier) => find(ask(specifier)));
        const answers = specifiers.map(async (specifier) => realm.settled(ask(specifier), find));
        return (yield Promise.all(answers)) as Found[];
      },
    });
    // Each list is its length, a module, and that module's imports.
    const lists = [...graph].flatMap(([module, imports]) => [
      1 + imports.length,
      ...[module, ...imports].map(({ wrapper }) => ({ ...moduleOf(wrapper), facts: [] })),
    ]);
    const args = [place, ...lists];
    const done = this.#resource.perform(mode, () => ({ name: 'instantiate', args }));
    if (mode === 'async') yield realm.settled(done, () => undefined);
    for (const { handle } of graph.keys()) handle.facts[INSTANTIATED] = true;
  }

  #evaluate(mode: Mode, options: EvaluateOptions | undefined): unknown {
    return this.#resource.perform(mode, () => ({
      name: 'evaluate',
      args: [options?.promise === true],
      timeout: timeoutOf(options),
    }));
  }
}
