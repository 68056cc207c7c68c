// Checks the arguments and options that users give.
import { inspect } from 'node:util';

export interface Rule {
  type: string | readonly string[];
  expected: string;
  holds?: (value: never) => boolean;
}

export const TEXT: Rule = { type: 'string', expected: 'a string' };
export const FLAG: Rule = { type: 'boolean', expected: 'true or false' };
export const FUNCTION: Rule = { type: 'function', expected: 'a function' };
export const COUNT: Rule = {
  type: 'number',
  expected: 'a positive whole number',
  holds: (value: number) => Number.isInteger(value) && value > 0,
};

export function wholeNumber(least: number, most: number): Rule {
  return {
    type: 'number',
    expected: `a whole number from ${String(least)} to ${String(most)}`,
    holds: (value: number) => Number.isInteger(value) && value >= least && value <= most,
  };
}

function typeOf(value: unknown): string {
  if (typeof value !== 'object') return typeof value;
  return value === null || Symbol.iterator in value ? 'not a record' : 'object';
}

/** Throws a TypeError for the wrong type of value, and a RangeError for the wrong value. */
export function check(name: string, value: unknown, rule: Rule): void {
  const type = typeOf(value);
  const typed = typeof rule.type === 'string' ? rule.type === type : rule.type.includes(type);
  if (typed && (rule.holds?.(value as never) ?? true)) return;
  const shown = inspect(value, {
    depth: 0,
    maxStringLength: 60,
    maxArrayLength: 3,
    breakLength: Infinity,
  });
  const message = `${name} must be ${rule.expected}, not ${shown}`;
  throw typed ? new RangeError(message) : new TypeError(message);
}

export function checkOptions(options: object | undefined, rules: Record<string, Rule>): void {
  if (options === undefined) return;
  check('The options', options, { type: 'object', expected: 'an object' });
  for (const [name, value] of Object.entries(options)) {
    const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
    if (!rule) {
      throw new TypeError(
        `Unknown option '${name}'; the options are ${Object.keys(rules).join(', ')}`,
      );
    }
    if (value !== undefined) check(name, value, rule);
  }
}
