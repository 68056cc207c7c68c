// The option `nodeCompat`. All that it turns on is inside the tenant, in engine/runtime/node/.
import { type Rule, TEXT, check } from '../base/check';

export interface NodeCompatOptions {
  /** All that `process.env` holds. As in Node's own, a name whose value is undefined is left out. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  /** What follows the name of the runtime in `process.argv`. */
  argv?: readonly string[] | undefined;
}

export interface ProcessSettings {
  readonly env: Record<string, string>;
  readonly argv: string[];
}

const NOTHING_GIVEN: ProcessSettings = { env: {}, argv: [] };

export const NODE_COMPAT: Rule = {
  type: ['boolean', 'object'],
  expected: "true, false, or an object such as { env: { NODE_ENV: 'production' }, argv: [] }",
  holds(value: boolean | Record<string, unknown>) {
    if (typeof value === 'boolean') return true;
    const { env = {}, argv = [], ...rest } = value;
    if (typeof env !== 'object' || !env || Array.isArray(env) || !Array.isArray(argv)) return false;
    for (const [name, text] of Object.entries(env)) {
      if (text !== undefined) check(`nodeCompat.env.${name}`, text, TEXT);
    }
    for (const word of argv) check('Each of nodeCompat.argv', word, TEXT);
    return Object.keys(rest).length === 0;
  },
};

/** `base` is that of a clone's snapshot. Undefined leaves it to the tenant's resolver. */
export function processOf(
  option: boolean | NodeCompatOptions | undefined,
  base: ProcessSettings | false | undefined,
): ProcessSettings | false | undefined {
  if (option === undefined) return base;
  if (option === false) {
    if (base) throw new RangeError('nodeCompat cannot be false, because the snapshot has it');
    return false;
  }
  const before = base === undefined || base === false ? NOTHING_GIVEN : base;
  if (option === true) return before;
  const variables = Object.entries(option.env ?? before.env);
  return {
    env: Object.fromEntries(
      variables.filter((pair): pair is [string, string] => pair[1] !== undefined),
    ),
    argv: [...(option.argv ?? before.argv)],
  };
}
