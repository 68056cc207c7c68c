// What the host and V8 ask of the loader.
import { type Steps, atOnce, eventually } from '../../protocol/linker';
import { type Unit, sourceOf, withFormat } from './modules/compile';
import { load, resolve } from './modules/fetch';
import { type Entry, compile, find, link, register } from './modules/registry';

function* run(root: Entry): Steps<ModuleRecord> {
  const record = yield* link(root);
  yield engine.evaluate(record, false);
  return record;
}

function* findAndRun(specifier: string, referrer: string): Steps<ModuleRecord> {
  return yield* run(yield* find(specifier, referrer, 'import'));
}

function expose(record: ModuleRecord, as: string | undefined): void {
  if (as !== undefined) Object.assign(globalThis, { [as]: engine.namespace(record) });
}

/** For `import()`. Code from `eval` has no name to be the referrer. */
export async function importModule(specifier: string, referrer: unknown): Promise<unknown> {
  // The importer runs to its end first.
  await Promise.resolve();
  const steps = findAndRun(specifier, typeof referrer === 'string' ? referrer : '');
  return engine.namespace(await eventually(steps));
}

export async function importAs(specifier: string, as: string | undefined): Promise<void> {
  expose(await eventually(findAndRun(specifier, '')), as);
}

export async function runModule(unit: Unit, named: boolean, as: string | undefined): Promise<void> {
  const entry: Entry = compile(unit);
  if (named) register(entry);
  expose(await eventually(run(entry)), as);
}

let responder: Parts['http']['respond'];

/** Makes the module `entry` the one that `respond` calls. */
export async function serve(entry: string, env: unknown, warm: boolean): Promise<void> {
  const exports = engine.namespace(await eventually(findAndRun(entry, '')));
  engine.use('http', 'install')(exports, env, warm);
  responder = engine.use('http', 'respond');
}

export const respond: Parts['http']['respond'] = (handle, method, url, fields, body) =>
  responder(handle, method, url, fields, body);

export function runScript(unit: Unit): unknown {
  return engine.runScript(unit.name, sourceOf(unit), unit.cache);
}

export function initializeMeta(meta: Record<string, unknown>, name: string): void {
  meta.url = /^[a-z][\w+.-]*:/i.test(name) ? name : `file:///${name.replace(/^\//, '')}`;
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
