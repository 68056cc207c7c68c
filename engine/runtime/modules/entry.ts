// The modules that a tenant has loaded, by name.

/** What Node calls `module` in a CommonJS module. */
export interface NodeModule {
  exports: unknown;
  loaded: boolean;
  filename: string;
  children: NodeModule[];
}

export interface EsModule {
  name: string;
  record: ModuleRecord;
  /** The query and fragment with which it was imported. Its name ends with them. */
  suffix?: string;
  /** Until it has been linked. */
  source?: string | undefined;
  /** What `require` gives for it, if that is not its own namespace. */
  facade?: ModuleRecord;
  /** Of a `.wasm` file: stands for it where only the WebAssembly.Module is wanted. */
  compiled?: CommonJs;
  /** Of a `.wasm` file: gives its exports, from the namespaces that it imports. */
  instantiate?: (namespaces: object[]) => object;
}

/** Also a JSON file, and one of Node's built-in modules. Those have a `module` from the start. */
export interface CommonJs {
  name: string;
  body?: (...args: unknown[]) => unknown;
  source?: string;
  isJson?: boolean;
  module?: NodeModule | undefined;
  /** `engine.stopCount()` when it began to run. */
  startedAt?: number;
  /** The names that its text seems to export. */
  declared?: string[];
  /** Whether ES modules get every key of its exports too. It must then run before they are linked. */
  exportsKeys?: boolean;
  /** It stands for `module.exports` in ES modules. */
  synthetic?: ModuleRecord | undefined;
}

export type Entry = (EsModule | CommonJs) & {
  /** Once it has been linked. */
  imports?: Entry[];
};

export const isEs = (entry: Entry): entry is EsModule => 'record' in entry;

/** engine/modules.h has the same numbers. */
export const Status = { unlinked: 0, linked: 1, running: 2, finished: 3, failed: 4 } as const;

export const entries = new Map<string, Entry>();

/** The program of `donky run`. */
export const main: { entry?: Entry } = {};

export function entryOfValue(name: string, exports: unknown): CommonJs {
  return { name, module: { exports, loaded: true, filename: name, children: [] } };
}

export function statusOf(entry: Entry): number {
  const record = isEs(entry) ? entry.record : entry.synthetic;
  return record ? engine.statusOf(record) : Status.finished;
}

/** `root` and all that it imports, apart from what has run to its end. */
export function unfinishedFrom(root: Entry): Entry[] {
  const found = new Set([root]);
  const unfinished = [];
  for (const entry of found) {
    if (statusOf(entry) >= Status.finished) continue;
    unfinished.push(entry);
    for (const each of entry.imports ?? []) found.add(each);
  }
  return unfinished;
}
