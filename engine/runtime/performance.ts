// Loading it reads no clock, so a snapshot may have it. user-timing.ts has the entries.
// Globals: Performance, performance
import { KEY, defineInterface, requireArguments, requireKey, toText } from './shared/idl';

const EventTarget = engine.use('events', 'EventTarget');
const now = engine.use('events', 'now');

const toOptionalText = (value: unknown): string | undefined =>
  value === undefined ? undefined : toText(value);

export class Performance extends EventTarget {
  #timeOrigin: number | undefined;
  readonly #now = now;

  constructor(key: unknown = undefined) {
    requireKey(key);
    super();
  }

  now(): number {
    return this.#now();
  }

  get timeOrigin(): number {
    return this.#origin();
  }

  toJSON(): object {
    return { timeOrigin: this.#origin() };
  }

  mark(name: unknown, options: unknown = undefined): object {
    return this.#timeline(arguments.length, 1).mark(name, options);
  }

  measure(name: unknown, start: unknown = undefined, end: unknown = undefined): object {
    return this.#timeline(arguments.length, 1).measure(toText(name), start, toOptionalText(end));
  }

  clearMarks(name: unknown = undefined): void {
    this.#timeline().clear('mark', toOptionalText(name));
  }

  clearMeasures(name: unknown = undefined): void {
    this.#timeline().clear('measure', toOptionalText(name));
  }

  getEntries(): object[] {
    return this.#timeline().find();
  }

  getEntriesByType(type: unknown): object[] {
    return this.#timeline(arguments.length, 1).find(undefined, toText(type));
  }

  getEntriesByName(name: unknown, type: unknown = undefined): object[] {
    return this.#timeline(arguments.length, 1).find(toText(name), toOptionalText(type));
  }

  #origin(): number {
    return (this.#timeOrigin ??= Date.now() - now());
  }

  /** It first checks the number of arguments. */
  #timeline(given = 0, needed = 0): Parts['user-timing']['timeline'] {
    requireArguments(given, needed);
    return engine.use('user-timing', 'timeline');
  }
}
defineInterface(Performance, 'Performance');

export const performance = new Performance(KEY);
