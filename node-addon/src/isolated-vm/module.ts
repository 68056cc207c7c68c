import { type RunOptions, timeoutOf } from '../protocol/isolated-vm/options';
import type { Mode, Operation, Transferable } from '../protocol/isolated-vm/transferable';
import { expect, listOf } from '../protocol/isolated-vm/peer';
import { type Context, contextFor } from './context';
import type { GuestTarget } from './guest';
import type { ExternalCopy, Reference } from './host-realm';
import { Resource, keepInHost } from './resource';

type EvaluateOptions = RunOptions & { promise?: boolean | undefined };

/** An ES module. */
export class Module {
  declare readonly cachedData?: ExternalCopy<ArrayBuffer>;
  declare readonly cachedDataRejected?: boolean;
  readonly #resource: Resource;
  readonly #specifiers: string[];
  #instantiated = false;

  /** @internal */
  constructor(target: GuestTarget, specifiers: unknown, fields: object) {
    this.#resource = new Resource(target, 'Module has been released');
    this.#specifiers = Array.from(listOf(specifiers), (specifier) => {
      expect(typeof specifier === 'string');
      return specifier;
    });
    keepInHost(Object.assign(this, fields));
  }

  get dependencySpecifiers(): string[] {
    return [...this.#specifiers];
  }

  get namespace(): Reference {
    if (!this.#instantiated) throw new Error('Module has not been instantiated.');
    return this.#resource.perform('sync', () => ({ name: 'namespace', args: [] })) as Reference;
  }

  async instantiate(
    context: Context,
    resolve: (specifier: string, referrer: Module) => Module | Promise<Module>,
  ): Promise<void> {
    const graph = new Map<Module, Module[]>([[this, []]]);
    for (const [module, imports] of graph) {
      const answers = module.#requests().map(async (specifier) => resolve(specifier, module));
      for (const answer of await Promise.all(answers)) imports.push(Module.#add(graph, answer));
    }
    await this.#resource.perform('async', () => this.#linking(context, graph));
    for (const module of graph.keys()) module.#instantiated = true;
  }

  instantiateSync(
    context: Context,
    resolve: (specifier: string, referrer: Module) => Module,
  ): void {
    const graph = new Map<Module, Module[]>([[this, []]]);
    for (const [module, imports] of graph) {
      for (const specifier of module.#requests()) {
        imports.push(Module.#add(graph, resolve(specifier, module)));
      }
    }
    this.#resource.perform('sync', () => this.#linking(context, graph));
    for (const module of graph.keys()) module.#instantiated = true;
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

  static #add(graph: Map<Module, Module[]>, answer: unknown): Module {
    if (!(answer instanceof Module)) throw new TypeError('Resolved dependency was not `Module`');
    if (!graph.has(answer)) graph.set(answer, []);
    return answer;
  }

  #requests(): string[] {
    return this.#instantiated ? [] : this.#specifiers;
  }

  /** The context, and then each module with the number of its imports and those. */
  #linking(context: Context, graph: Map<Module, Module[]>): Operation {
    const handle = (module: Module): Transferable =>
      module.#resource.handleFor(this.#resource, 'The module belongs to another isolate');
    const links = [...graph]
      .filter(([module]) => !module.#instantiated)
      .flatMap(([module, imports]) => [handle(module), imports.length, ...imports.map(handle)]);
    return { name: 'instantiate', args: [contextFor(this.#resource, context), ...links] };
  }

  #evaluate(mode: Mode, options: EvaluateOptions | undefined): unknown {
    return this.#resource.perform(mode, () => {
      if (!this.#instantiated) throw new Error('Module is uninstantiated');
      return { name: 'evaluate', args: [options?.promise === true], timeout: timeoutOf(options) };
    });
  }
}
