// What the host and V8 ask of the loader.
import { type Steps, atOnce } from '../../protocol/linker';
import { type Unit, sourceOf, withFormat } from './modules/compile';
import { evaluate } from './modules/evaluate';
import { load, resolve } from './modules/fetch';
import { type Entry, compile, find, register } from './modules/registry';

function expose(record: ModuleRecord, as: string | undefined): void {
  if (as !== undefined) Object.assign(globalThis, { [as]: engine.namespace(record) });
}

/** For `import()`. Code from `eval` has no name to be the referrer. */
export function importModule(specifier: string, referrer: unknown): Promise<unknown> {
  function* finding(): Steps<Entry> {
    // The importer runs to its end first.
    yield Promise.resolve();
    return yield* find(specifier, typeof referrer === 'string' ? referrer : '', 'import');
  }
  return evaluate(finding()).then((record) => engine.namespace(record));
}

export async function importAs(specifier: string, as: string | undefined): Promise<void> {
  expose(await evaluate(find(specifier, '', 'import')), as);
}

export async function runModule(unit: Unit, named: boolean, as: string | undefined): Promise<void> {
  // eslint-disable-next-line require-yield -- the host has sent the text
  function* finding(): Steps<Entry> {
    const entry = compile(unit);
    if (named) register(entry);
    return entry;
  }
  expose(await evaluate(finding()), as);
}

let responder: Parts['http']['respond'];

/** Makes the module `entry` the one that `respond` calls. */
export async function serve(entry: string, env: unknown, warm: boolean): Promise<void> {
  const exports = engine.namespace(await evaluate(find(entry, '', 'import')));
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
