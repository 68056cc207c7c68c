// What the host and V8 ask of the loader.
import { type Unit, sourceOf, withFormat } from './modules/compile';
import { type Entry, type Steps, compile, find, link, register } from './modules/graph';

function* findAndLink(specifier: string, referrer: string): Steps<ModuleId> {
  return yield* link(yield* find(specifier, referrer, 'import'));
}

async function evaluate(steps: Steps<ModuleId>): Promise<ModuleId> {
  let step = steps.next();
  while (!step.done) {
    step = steps.next(step.value instanceof Promise ? await step.value : step.value);
  }
  await engine.evaluate(step.value, false);
  return step.value;
}

function expose(id: ModuleId, as: string | undefined): void {
  if (as !== undefined) Object.assign(globalThis, { [as]: engine.namespace(id) });
}

/** For `import()`. Code from `eval` has no name to be the referrer. */
export async function importModule(specifier: string, referrer: unknown): Promise<unknown> {
  // The importer runs to its end first.
  await Promise.resolve();
  const steps = findAndLink(specifier, typeof referrer === 'string' ? referrer : '');
  return engine.namespace(await evaluate(steps));
}

export async function importAs(specifier: string, as: string | undefined): Promise<void> {
  expose(await evaluate(findAndLink(specifier, '')), as);
}

export async function runModule(unit: Unit, named: boolean, as: string | undefined): Promise<void> {
  const entry: Entry = compile(unit);
  if (named) register(entry);
  expose(await evaluate(link(entry)), as);
}

let responder: Parts['http']['respond'];

/** Makes the module `entry` the one that `respond` calls. */
export async function serve(entry: string, env: unknown, warm: boolean): Promise<void> {
  const exports = engine.namespace(await evaluate(findAndLink(entry, '')));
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

/** Runs nothing of the source. */
export function compileForCache(unit: Unit): object {
  const source = sourceOf(unit);
  return withFormat(unit, (format) => ({
    format,
    source: unit.typescript ? source : undefined,
    cache: engine.cacheOf(unit.name, source, format),
  }));
}
