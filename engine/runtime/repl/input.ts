// One REPL input, from its text to its last value.
import type { Unit } from '../modules/fetch';
import { callPrivate } from '../shared/private';
import { guardAll, noteAssigned } from './constants';
import { Hooks } from './hooks';
import type { Import, Rewritten } from './program';
import { declare, hoist, isDeclared } from './variables';

/** An input gets each of these unless there is a variable of that name. */
const OF_COMMONJS = ['require', 'module', '__filename', '__dirname'];

/** Binds nothing unless all can be bound. */
async function importAll(imports: Import[], referrer: string): Promise<void> {
  const reads = new Map<string, () => unknown>();
  for (const [specifier, attributes, bindings] of imports) {
    const load = engine.use('modules', 'importRecord');
    const namespace = engine.namespace(await load(specifier, referrer, attributes));
    for (const [local, imported, mayBeType] of bindings) {
      if (imported === undefined) reads.set(local, () => namespace);
      else if (imported in namespace) reads.set(local, () => namespace[imported]);
      else if (!mayBeType) {
        throw new SyntaxError(
          `The requested module '${specifier}' does not provide an export named '${imported}'`,
        );
      }
    }
  }
  for (const [name, read] of reads) declare(name, 'const', read(), read);
}

export class Input {
  readonly hooks: Hooks;
  readonly #unit: Unit;
  readonly #compiled: ReturnType<PrivateParts['repl-compiler']['compileInput']>;

  /** If it `isStoppable`, its loops end once `hooks.stopped` is set. */
  constructor(unit: Unit, isStoppable: boolean) {
    this.hooks = new Hooks(unit.name);
    this.#unit = unit;
    const { source, typescript, jsx } = unit;
    this.#compiled = callPrivate(
      'repl-compiler',
      'compileInput',
      source,
      `${typescript ? 'ts' : 'js'}${jsx ? 'x' : ''}`,
      OF_COMMONJS.filter((name) => !isDeclared(name)).join(),
      isStoppable,
    );
  }

  get isIncomplete(): boolean {
    return this.#compiled.length === 4 && this.#compiled[3];
  }

  /** Gives what `finish` makes of the last value: at once, unless the input has to wait. */
  run(finish: (value: unknown) => unknown): unknown {
    const { name, lineOffset = 0 } = this.#unit;
    const [script, vars, imports, assigned, isOpaque] = this.#rewritten();
    const body = engine.runScript(name, script, undefined, [lineOffset, 0]) as (
      hooks: Hooks,
    ) => Promise<void> | undefined;
    const start = (): unknown => {
      const { hooks } = this;
      if (isOpaque) guardAll();
      for (const each of assigned) noteAssigned(each);
      for (const each of vars) hoist(each);
      const end = (): unknown => finish(Hooks.resultOf(hooks));
      const pending = body(hooks);
      return pending ? pending.then(end) : end();
    };
    return imports.length > 0 ? importAll(imports, name).then(start) : start();
  }

  #rewritten(): Rewritten {
    if (this.#compiled.length === 5) return this.#compiled;
    const { name, lineOffset = 0 } = this.#unit;
    const [message, line, column] = this.#compiled;
    const failure = new SyntaxError(message);
    failure.stack = `${String(failure)}\n    at ${[name, line + lineOffset, column].join(':')}`;
    throw failure;
  }
}
