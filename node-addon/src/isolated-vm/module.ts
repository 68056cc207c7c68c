import { type RunOptions, timeoutOf } from '../protocol/isolated-vm/options';
import type { Mode, Transferable } from '../protocol/isolated-vm/transferable';
import { expect, listOf } from '../protocol/isolated-vm/peer';
import { type Steps, atOnce, eventually, graphOf } from '../protocol/linker';
import { type Context, contextFor } from './context';
import type { ExternalCopy, Reference } from './host-realm';
import { type Made, Resource, cacheFieldsOf, keepInHost } from './resource';

type EvaluateOptions = RunOptions & { promise?: boolean | undefined };
type Resolve<T> = (specifier: string, referrer: Module) => T;

/** An ES module. */
export class Module {
  declare readonly cachedData?: ExternalCopy<ArrayBuffer>;
  declare readonly cachedDataRejected?: boolean;
  readonly #resource: Resource;
  readonly #specifiers: string[];
  #instantiated = false;

  /** @internal */
  constructor(...[target, facts]: Made) {
    this.#resource = new Resource(target, 'Module has been released');
    this.#specifiers = Array.from(listOf(facts.specifiers), (specifier) => {
      expect(typeof specifier === 'string');
      return specifier;
    });
    keepInHost(Object.assign(this, cacheFieldsOf(facts)));
  }

  get dependencySpecifiers(): string[] {
    return [...this.#specifiers];
  }

  get namespace(): Reference {
    if (!this.#instantiated) throw new Error('Module has not been instantiated.');
    return this.#resource.perform('sync', () => ({ name: 'namespace', args: [] })) as Reference;
  }

  async instantiate(context: Context, resolve: Resolve<Module | Promise<Module>>): Promise<void> {
    await eventually(
      this.#link('async', context, (specifiers, module) =>
        Promise.all(specifiers.map(async (specifier) => resolve(specifier, module))),
      ),
    );
  }

  instantiateSync(context: Context, resolve: Resolve<Module>): void {
    atOnce(this.#link('sync', context, (all, module) => all.map((each) => resolve(each, module))));
  }

  evaluate(options?: EvaluateOptions): Promise<undefined> {
    return this.#evaluate('async', options) as Promise<undefined>;
  }

  evaluateSync(options?: EvaluateOptions): Promise<undefined> | undefined {
    return this.#evaluate('sync', options) as undefined;
  }

  release(): void {
    this.#resource.release();
  }

  *#link(mode: Mode, context: Context, ask: (all: string[], by: Module) => unknown): Steps<void> {
    const graph = yield* graphOf<Module>(this, {
      needsLinking: (module) => !module.#instantiated,
      *importsOf(module) {
        const answers = (yield ask(module.#specifiers, module)) as unknown[];
        if (answers.every((answer) => answer instanceof Module)) return answers;
        throw new TypeError('Resolved dependency was not `Module`');
      },
    });
    const handleOf = (module: Module): Transferable =>
      module.#resource.handleFor(this.#resource, 'The module belongs to another isolate');
    // Each list is its length, a module, and that module's imports.
    const lists = [...graph].flatMap(([module, imports]) => [
      1 + imports.length,
      ...[module, ...imports].map(handleOf),
    ]);
    const args = [contextFor(this.#resource, context), ...lists];
    yield this.#resource.perform(mode, () => ({ name: 'instantiate', args }));
    for (const module of graph.keys()) module.#instantiated = true;
  }

  #evaluate(mode: Mode, options: EvaluateOptions | undefined): unknown {
    return this.#resource.perform(mode, () => {
      if (!this.#instantiated) throw new Error('Module is uninstantiated');
      return { name: 'evaluate', args: [options?.promise === true], timeout: timeoutOf(options) };
    });
  }
}
