// The entries of the performance timeline.
import {
  KEY,
  defineInterface,
  requireArguments,
  requireKey,
  toDictionary,
  toFinite,
  toText,
} from '../shared/idl';

export const now = engine.use('events', 'now');

interface Fields {
  readonly name: string;
  readonly entryType: string;
  readonly startTime: number;
  readonly duration: number;
}

export let fieldsOf: (entry: PerformanceEntry) => Fields;

export class PerformanceEntry {
  readonly #fields: Fields;

  static {
    fieldsOf = (entry) => entry.#fields;
  }

  constructor(key: unknown = undefined, fields?: Fields) {
    requireKey(key);
    this.#fields = fields as Fields;
  }

  get name(): string {
    return this.#fields.name;
  }

  get entryType(): string {
    return this.#fields.entryType;
  }

  get startTime(): number {
    return this.#fields.startTime;
  }

  get duration(): number {
    return this.#fields.duration;
  }

  /** As in Node, it has the detail too. */
  toJSON(): object {
    return { ...this.#fields, detail: (this as { detail?: unknown }).detail };
  }
}

export function toTime(value: unknown): number {
  const time = toFinite(value, 'A time');
  if (time < 0) throw new TypeError('A time cannot be negative.');
  return time;
}

const copyOf = (detail: unknown): unknown =>
  detail === undefined || detail === null ? null : structuredClone(detail);

export class PerformanceMark extends PerformanceEntry {
  readonly #detail: unknown;

  constructor(name: unknown, options: unknown = undefined) {
    requireArguments(arguments.length, 1);
    const text = toText(name);
    const { detail, startTime: given } = toDictionary(options);
    const startTime = given === undefined ? now() : toTime(given);
    super(KEY, { name: text, entryType: 'mark', startTime, duration: 0 });
    this.#detail = copyOf(detail);
  }

  get detail(): unknown {
    return this.#detail;
  }
}

export class PerformanceMeasure extends PerformanceEntry {
  readonly #detail: unknown;

  constructor(key: unknown = undefined, fields?: Fields, detail?: unknown) {
    super(key, fields);
    this.#detail = copyOf(detail);
  }

  get detail(): unknown {
    return this.#detail;
  }
}

/** Those with that name and of that type, each if it is given, by their start times. */
export function select(
  entries: Iterable<PerformanceEntry>,
  name?: string,
  type?: string,
): PerformanceEntry[] {
  const matches = (entry: PerformanceEntry): boolean => {
    const fields = fieldsOf(entry);
    return (name ?? fields.name) === fields.name && (type ?? fields.entryType) === fields.entryType;
  };
  return [...entries].filter(matches).sort((a, b) => fieldsOf(a).startTime - fieldsOf(b).startTime);
}

/** Every mark and measure that has not been cleared. */
export const recorded = new Set<PerformanceEntry>();

defineInterface(PerformanceEntry, 'PerformanceEntry');
defineInterface(PerformanceMark, 'PerformanceMark');
defineInterface(PerformanceMeasure, 'PerformanceMeasure');
