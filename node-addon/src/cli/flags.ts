// Turns the command line's flags into options.
import { type Rule, check } from '../base/check';

export const TEXT_FLAG = { type: 'string' } as const;

/** A number if it reads as one. Throws unless `rule` holds. */
export function valueOf(name: string, text: string, rule: Rule): unknown {
  const numeric = rule.type === 'number' && text.trim() !== '' && !Number.isNaN(Number(text));
  const value = numeric ? Number(text) : text;
  check(name, value, rule);
  return value;
}

/** The options that `rules` has and the flags give, such as `memoryMb` for `--memory-mb`. */
export function optionsOf(flags: object, rules: Record<string, Rule>): object {
  const entries = Object.entries(flags).flatMap(([flag, text]: [string, unknown]) => {
    const name = flag.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
    const rule = rules[name];
    return rule && typeof text === 'string' ? [[name, valueOf(`--${flag}`, text, rule)]] : [];
  });
  return Object.fromEntries(entries) as object;
}
