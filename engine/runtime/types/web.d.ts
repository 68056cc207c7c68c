interface Parts {
  'event-types': typeof import('../event-types');
  'user-timing': typeof import('../user-timing');
}

/** A component of a URL pattern. `source` is that of a regular expression with a group for each name. */
type CompiledComponent = [pattern: string, source: string, names: string[], hasRegExp: boolean];

interface Natives {
  /** See jobs.h. */
  taskCount(): number;
  /** Intl's, as a language tag. */
  defaultLocale(): string;
  /** Where it was thrown, or else where the script is now. */
  describeThrown(thrown: unknown): [message: string, file: unknown, line: number, column: number];
  /** See url.h. */
  hostToUnicode(host: string): string;
  /** See web/url-pattern.h. */
  compileUrlPattern(
    input: string | (string | undefined)[],
    base: string | undefined,
    ignoreCase: boolean,
    matches: (source: string, text: string) => boolean,
  ): CompiledComponent[] | undefined;
  canonicalizeUrlFields(fields: (string | undefined)[]): string[] | undefined;
}
