// What the host and V8 ask of the loader.
import { type Steps, atOnce } from '../../protocol/linker';
import { checkAttributes } from './modules/attributes';
import { runScript as run, sourceOf, withFormat } from './modules/compile';
import { type Entry, entries, isEs, main } from './modules/entry';
import { isNotFound } from './modules/errors';
import { evaluate } from './modules/evaluate';
import { exportKeys } from './modules/export-names';
import { type Unit, load, resolve } from './modules/fetch';
import { commonJs, link } from './modules/link';
import { addAhead, compileUnit, find } from './modules/registry';
import { installWebSockets } from './websocket/globals';

export { initializeMeta, moduleApi } from './modules/meta';
export { forgetModules } from './modules/registry';

function expose(record: ModuleRecord, as: string | undefined): void {
  if (as !== undefined) Object.assign(globalThis, { [as]: engine.namespace(record) });
}

/** Finds a module whose whole namespace is wanted. */
function* findWhole(specifier: string, referrer = '', attributes: string[] = []): Steps<Entry> {
  const entry = yield* find(specifier, referrer, 'import');
  const asJson = checkAttributes(entry, attributes);
  if (!isEs(entry) && !asJson) exportKeys(entry);
  if (!isEs(entry) || !entry.compiled) return entry;
  try {
    yield* link(entry);
    return entry;
  } catch (error) {
    // Wasm whose imports are not modules is for the script to instantiate.
    if (isNotFound(error)) return entry.compiled;
    throw error;
  }
}

/** Code from `eval` has no name to be the referrer. */
export function importRecord(
  specifier: string,
  referrer: unknown,
  attributes: string[],
): Promise<ModuleRecord> {
  function* finding(): Steps<Entry> {
    // The importer runs to its end first.
    yield Promise.resolve();
    return yield* findWhole(specifier, typeof referrer === 'string' ? referrer : '', attributes);
  }
  return evaluate(finding());
}

/** For `import()`. */
export const importModule = (...args: Parameters<typeof importRecord>): Promise<unknown> =>
  importRecord(...args).then((record) => engine.namespace(record));

export const requireFrom = (referrer: string): object => commonJs.requireFrom(referrer);

let hasRepl = false;

/** Calls an export of repl.ts. */
export function repl(name: keyof Parts['repl'], ...args: unknown[]): unknown {
  hasRepl = true;
  return (engine.use('repl', name) as (...args: unknown[]) => unknown)(...args);
}

export async function importAs(specifier: string, as: string | undefined): Promise<void> {
  expose(await evaluate(findWhole(specifier)), as);
}

/** `role` is 'named' if later imports of its name should get it, and 'main' if it is a program too. */
export async function runModule(
  unit: Unit,
  role: 'main' | 'named' | undefined,
  as: string | undefined,
): Promise<void> {
  function* finding(): Steps<Entry> {
    const entry = yield* compileUnit(unit);
    if (role) entries.set(entry.name, entry);
    if (role === 'main') main.entry = entry;
    if (!isEs(entry)) exportKeys(entry);
    return entry;
  }
  try {
    expose(await evaluate(finding()), as);
  } catch (thrown) {
    if (role !== 'main' || !engine.offerUncaught(thrown)) throw thrown;
  }
}

/** For when the program of `donky run` has finished. Returns any `process.exitCode`. */
export function finishProgram(last: boolean): number | undefined {
  return engine.runExitHook(last);
}

/** A site's entry may come with its text, so that the host need not be asked for that. */
function* findEntry(entry: string | [string, Unit]): Steps<Entry> {
  if (typeof entry === 'string') return yield* findWhole(entry);
  yield* addAhead(...entry);
  return yield* findWhole(entry[0]);
}

let responder: Parts['http']['respond'];

/** Makes the module `entry` the one that `respond` calls. */
export async function serve(
  entry: string | [string, Unit],
  env: unknown,
  warm: boolean,
  services: [object, string][],
): Promise<void> {
  engine.use('http', 'becomeSite')();
  installWebSockets();
  const exports = engine.namespace(await evaluate(findEntry(entry)));
  engine.use('http', 'bindServices')(services);
  engine.use('http', 'install')(exports, env, warm);
  responder = engine.use('http', 'respond');
}

export const respond: Parts['http']['respond'] = (handle, method, url, fields, body) =>
  responder(handle, method, url, fields, body);

export const scheduled: Parts['http']['scheduled'] = (cron, scheduledTime) =>
  engine.use('http', 'scheduled')(cron, scheduledTime);

export function runScript(unit: Unit): unknown {
  if (hasRepl) repl('guardAll');
  return run(unit);
}

/** Compiles the one text that the host's resolver has, and runs nothing of it. */
export function compileForCache(format: Unit['format'], typescript: boolean): object {
  const unit = { ...atOnce(load(atOnce(resolve('', '', 'import')))), format, typescript };
  const source = sourceOf(unit);
  return withFormat(unit, (found) => ({
    format: found,
    source: typescript ? source : undefined,
    cache: engine.cacheOf(unit.name, source, found),
  }));
}
