// Makes a module ready to run: loads all that it imports, and has V8 link them.
import { type Loader, type Steps, atOnce, graphOf } from '../../../protocol/linker';
import { checkAttributes } from './attributes';
import { CommonJsLoader } from './commonjs';
import {
  type CommonJs,
  type Entry,
  type EsModule,
  Status,
  isEs,
  statusOf,
  unfinishedFrom,
} from './entry';
import { withCode } from './errors';
import { exportKeys, findDeclared, importedByDefault, importedWhole } from './export-names';
import { type Place, inOrder } from './order';
import { find, loadAhead, remembered } from './registry';
import { syntheticOf } from './synthetic';

type Graph = Map<Entry, Entry[]>;

const NO_SUCH_EXPORT = /^The requested module '(.*)' does not provide an export named/s;
const FACADE = 'export * from "";export { default } from "";export const __esModule = true';

export const commonJs = new CommonJsLoader(requireEs);
/** As in Node, `require` runs a module again that has thrown, and `import` does not. */
const failures = new WeakMap<CommonJs, unknown>();

function exportsOf(entry: CommonJs): unknown {
  if (failures.has(entry)) throw failures.get(entry);
  try {
    return commonJs.exportsOf(entry);
  } catch (thrown) {
    failures.set(entry, thrown);
    throw thrown;
  }
}

function recordOf(entry: Entry): ModuleRecord {
  return isEs(entry) ? entry.record : syntheticOf(entry, exportsOf);
}

const LOADER: Loader<Entry> = {
  needsLinking: (entry) => isEs(entry) && statusOf(entry) === Status.unlinked,
  *importsOf(importer) {
    const { name, record } = importer as EsModule;
    const attributes = engine.attributes(record);
    const imports: Entry[] = [];
    let whole;
    const specifiers = engine.requests(record);
    yield* loadAhead(specifiers, name, 'import');
    for (const specifier of specifiers) {
      const entry =
        remembered(specifier, name, 'import') ?? (yield* find(specifier, name, 'import'));
      const asJson = checkAttributes(entry, attributes[imports.length] ?? []);
      if (!isEs(entry)) {
        whole ??= importedWhole(importer as EsModule);
        if (whole.includes(specifier) && !asJson) exportKeys(entry);
        if (!entry.exportsKeys) yield* findDeclared(entry);
      }
      const compiled = isEs(entry) && entry.compiled;
      const bare = compiled && importedByDefault(importer as EsModule).includes(specifier);
      imports.push(bare ? compiled : entry);
    }
    return imports;
  },
};

function instantiate(root: Entry, modules: Entry[], graph: Graph): void {
  const lists = modules.map((entry) => [entry, ...(graph.get(entry) ?? [])]);
  engine.instantiate(
    recordOf(root),
    lists.map((list) => list.map(recordOf)),
  );
  for (const entry of modules) {
    if (!isEs(entry) || statusOf(entry) === Status.unlinked) continue;
    (entry as Entry).imports ??= graph.get(entry) ?? [];
    entry.source = undefined;
  }
}

/** Runs the CommonJS modules whose keys are wanted, and before each what would have run before it. */
function runAhead(order: Place<Entry>[], graph: Graph): void {
  const isWanted = (entry: Entry): boolean =>
    !isEs(entry) && entry.exportsKeys === true && entry.module?.loaded !== true;
  const end = order.findLastIndex(({ module }) => isWanted(module));
  let unlinked: Entry[] = [];
  for (const { module, closed } of order.slice(0, end + 1)) {
    if (!isEs(module)) {
      exportsOf(module);
      continue;
    }
    unlinked.push(module);
    if (!closed) continue;
    instantiate(module, unlinked, graph);
    unlinked = unlinked.filter((each) => statusOf(each) === Status.unlinked);
    // One that waits must begin as the work of the import, which evaluate.ts watches.
    if (!engine.isAsync(module.record)) void engine.evaluate(module.record, true);
  }
}

/** The CommonJS modules that may lack the export which `error` is about. */
function blamedFor(error: unknown, graph: Graph): CommonJs[] {
  const specifier = error instanceof SyntaxError && NO_SUCH_EXPORT.exec(error.message)?.[1];
  return [...(specifier ? graph : [])].flatMap(([importer, imports]) => {
    const specifiers = engine.requests(recordOf(importer));
    const named = imports.filter((_, i) => specifiers[i] === specifier);
    // An ES module may pass the name on with `export *`.
    const sources = named.flatMap((each) =>
      isEs(each)
        ? (graph.get(each) ?? []).filter((source) => !isEs(source) && source.exportsKeys)
        : [each],
    );
    return sources as CommonJs[];
  });
}

/** Loads all that `root` imports, and returns a module that can be evaluated. */
export function* link(root: Entry): Steps<ModuleRecord> {
  if (!LOADER.needsLinking(root)) return recordOf(root);
  const graph = yield* graphOf(root, LOADER);
  const order = inOrder(root, graph);
  const completed = new Set<CommonJs>();
  for (;;) {
    try {
      runAhead(order, graph);
      instantiate(root, [...graph.keys()], graph);
      return recordOf(root);
    } catch (error) {
      const blamed = blamedFor(error, graph).filter((entry) => !completed.has(entry));
      if (blamed.length === 0) throw error;
      for (const entry of blamed) {
        completed.add(entry);
        yield* findDeclared(entry);
        exportKeys(entry);
        entry.synthetic = undefined;
      }
    }
  }
}

function requireEs(entry: EsModule): unknown {
  const record = atOnce(link(entry));
  if (engine.isAsync(record)) {
    const message = `'${entry.name}' cannot be required: a module with top-level await needs import().`;
    throw withCode(new Error(message), 'ERR_REQUIRE_ASYNC_MODULE');
  }
  if (unfinishedFrom(entry).some((each) => statusOf(each) === Status.running)) {
    const message = `'${entry.name}' cannot be required: it is in a cycle of imports that is running.`;
    throw withCode(new Error(message), 'ERR_REQUIRE_CYCLE_MODULE');
  }
  void engine.evaluate(record, true);
  const namespace = engine.namespace(record);
  if ('module.exports' in namespace) return namespace['module.exports'];
  if (!('default' in namespace) || '__esModule' in namespace) return namespace;
  // Code that was compiled from ES modules to CommonJS looks for the mark.
  if (!entry.facade) {
    const facade = engine.compileModule(entry.name, FACADE, undefined);
    engine.instantiate(facade, [[facade, record]]);
    void engine.evaluate(facade, true);
    entry.facade = facade;
  }
  return engine.namespace(entry.facade);
}
