// PerformanceObserver, for marks and measures.
import {
  KEY,
  defineInterface,
  domError,
  requireArguments,
  requireKey,
  toDictionary,
  toSequence,
  toText,
} from '../shared/idl';
import { type PerformanceEntry, fieldsOf, recorded, select } from './entries';

const TYPES = Object.freeze(['mark', 'measure']);

export class PerformanceObserverEntryList {
  readonly #entries: PerformanceEntry[];

  constructor(key: unknown = undefined, entries: PerformanceEntry[] = []) {
    requireKey(key);
    this.#entries = entries;
  }

  getEntries(): PerformanceEntry[] {
    return select(this.#entries);
  }

  getEntriesByType(type: unknown): PerformanceEntry[] {
    requireArguments(arguments.length, 1);
    return select(this.#entries, undefined, toText(type));
  }

  getEntriesByName(name: unknown, type: unknown = undefined): PerformanceEntry[] {
    requireArguments(arguments.length, 1);
    return select(this.#entries, toText(name), type === undefined ? undefined : toText(type));
  }
}

const observers = new Set<PerformanceObserver>();

export let notifyObservers: (entry: PerformanceEntry) => void;

export class PerformanceObserver {
  readonly #callback: (...args: unknown[]) => unknown;
  #types = new Set<string>();
  /** Whether `observe` has been given one type at a time, or a list. */
  #singly: boolean | undefined;
  #records: PerformanceEntry[] = [];
  #timer = 0;
  #isNew = false;

  static {
    notifyObservers = (entry) => {
      for (const observer of observers) {
        if (observer.#types.has(fieldsOf(entry).entryType)) observer.#add(entry);
      }
    };
  }

  constructor(callback: unknown) {
    if (typeof callback !== 'function') throw new TypeError('The callback must be a function.');
    this.#callback = callback as (...args: unknown[]) => unknown;
  }

  static get supportedEntryTypes(): readonly string[] {
    return TYPES;
  }

  observe(options: unknown = undefined): void {
    const { buffered, entryTypes, type } = toDictionary(options);
    const singly = type !== undefined;
    if (singly === (entryTypes !== undefined)) {
      throw new TypeError('The options must have either `type` or `entryTypes`.');
    }
    const given = singly ? [toText(type)] : toSequence(entryTypes, '`entryTypes`', toText);
    if ((this.#singly ??= singly) !== singly) {
      throw domError('InvalidModificationError', 'An observer cannot mix `type` and `entryTypes`.');
    }
    const types = given.filter((each) => TYPES.includes(each));
    if (types.length === 0) return;
    this.#types = new Set(singly ? [...this.#types, ...types] : types);
    this.#isNew = true;
    observers.add(this);
    if (!buffered) return;
    for (const each of types) {
      for (const entry of select(recorded, undefined, each)) this.#add(entry);
    }
  }

  disconnect(): void {
    this.#records = [];
    this.#types.clear();
    observers.delete(this);
  }

  takeRecords(): PerformanceEntry[] {
    return this.#take();
  }

  #take(): PerformanceEntry[] {
    const records = this.#records;
    this.#records = [];
    return records;
  }

  #add(entry: PerformanceEntry): void {
    this.#records.push(entry);
    // The last timer may have been dropped with its call.
    if (engine.refTimer(this.#timer, true)) return;
    this.#timer = engine.setImmediate(() => {
      if (this.#records.length === 0) return;
      const list = new PerformanceObserverEntryList(KEY, this.#take());
      // The timeline has no limit but the tenant's memory, so it drops nothing.
      const options = this.#isNew ? { droppedEntriesCount: 0 } : {};
      this.#isNew = false;
      Reflect.apply(this.#callback, this, [list, this, options]);
    });
  }
}

defineInterface(PerformanceObserverEntryList, 'PerformanceObserverEntryList');
defineInterface(PerformanceObserver, 'PerformanceObserver');
