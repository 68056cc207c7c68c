// What stands for a CommonJS module among ES modules. V8 evaluates it in its turn, which runs the
// module. But V8 needs the names of its exports before that, to link the modules that import it.
import { type CommonJs, type Entry, Status, entries, isEs, statusOf } from './entry';

/** As in Node, the whole of `module.exports` has these names. */
const WHOLE = ['default', 'module.exports'];

/** `engine.stopCount()` when the outermost one that is running began. */
let runningSince: number | undefined;

function keysOf(exports: unknown): string[] {
  if (Object(exports) !== exports || Array.isArray(exports)) return [];
  const keys = Object.keys(exports as object);
  return Object.hasOwn(exports as object, '__esModule') ? [...keys, '__esModule'] : keys;
}

function valueIn(exports: unknown, name: string): unknown {
  if (WHOLE.includes(name)) return exports;
  try {
    return Object.hasOwn(exports as object, name)
      ? (exports as Record<string, unknown>)[name]
      : undefined;
  } catch {
    // A getter that nobody has asked for yet must not fail the import.
    return undefined;
  }
}

export function syntheticOf(
  entry: CommonJs,
  exportsOf: (entry: CommonJs) => unknown,
): ModuleRecord {
  if (entry.synthetic) return entry.synthetic;
  const keys = entry.exportsKeys ? keysOf(exportsOf(entry)) : [];
  const whole = entry.body ? WHOLE : ['default'];
  const names = [...new Set([...whole, ...(entry.declared ?? []), ...keys])];
  return (entry.synthetic = engine.synthesize(entry.name, names, () => {
    const outer = runningSince;
    runningSince ??= engine.stopCount();
    try {
      const exports = exportsOf(entry);
      return names.map((name) => valueIn(exports, name));
    } finally {
      runningSince = outer;
    }
  }));
}

/**
 * A CommonJS module that was stopped can run again, but V8 has marked it and its importers as failed
 * for good. The importers had not begun to run, so they are forgotten, and will be loaded afresh.
 */
export function forgetInterrupted(): void {
  if (runningSince === undefined || runningSince === engine.stopCount()) return;
  const stale = new Set<Entry>();
  const importers = new Map<Entry, Entry[]>();
  for (const entry of entries.values()) {
    const stopped = !isEs(entry) && entry.module?.loaded === false;
    if (stopped && statusOf(entry) === Status.failed) stale.add(entry);
    for (const each of entry.imports ?? []) {
      const known = importers.get(each);
      if (known) known.push(entry);
      else importers.set(each, [entry]);
    }
  }
  for (const entry of stale) {
    for (const each of importers.get(entry) ?? []) stale.add(each);
    if (isEs(entry)) entries.delete(entry.name);
    else entry.synthetic = undefined;
  }
  runningSince = undefined;
}
