// What the rewritten text of a REPL input calls.
import { type Kind, declare } from './variables';

type Values = Record<string, unknown>;

function declareAll(kind: Kind, values: Values): void {
  for (const name of Object.keys(values)) declare(name, kind, values[name]);
}

/** The input can reach it, so it can do only what the input could. */
export class Hooks {
  stopped = false;
  readonly #filename: string;
  #meta: Values | undefined;
  #result: unknown;

  constructor(filename: string) {
    this.#filename = filename;
  }

  static resultOf(hooks: Hooks): unknown {
    return hooks.#result;
  }

  keep(value: unknown): void {
    this.#result = value;
  }

  const(values: Values): void {
    declareAll('const', values);
  }

  let(values: Values): void {
    declareAll('let', values);
  }

  var(values: Values): void {
    declareAll('var', values);
  }

  /** For an `export default` at the end. */
  export(values: Values): void {
    declareAll('var', values);
    if (typeof values.default !== 'function') this.#result = values.default;
  }

  /** The targets of a pattern. */
  into(kind: Kind): object {
    const set = (_: object, name: string, value: unknown): boolean => {
      declare(name, kind, value);
      return true;
    };
    return new Proxy({}, { __proto__: null, set } as ProxyHandler<object>);
  }

  get meta(): Values {
    if (this.#meta) return this.#meta;
    const meta = Object.create(null) as Values;
    engine.use('modules', 'initializeMeta')(meta, this.#filename);
    meta.main = true;
    return (this.#meta = meta);
  }

  commonJs(): Values {
    const { filename, dirname } = this.meta;
    const module = { id: '.', filename, path: dirname, exports: {} };
    const require = engine.use('modules', 'requireFrom')(this.#filename);
    Object.assign(require, { main: module });
    return { require, module, __filename: filename, __dirname: dirname };
  }
}
