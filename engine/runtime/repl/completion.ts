// Tab completion for `donky repl`.

const MAX_NAMES = 1000;

/** The variables that start with `prefix`, or else the properties of `path`, such as `a.b`, that do. */
export function complete(path: string, prefix: string): string[] {
  const names = new Set<PropertyKey>(path === '' ? engine.lexicalNames() : []);
  const value = path === '' ? globalThis : engine.runScript('donky:repl', path, undefined);
  let object = value === undefined || value === null ? null : (Object(value) as object);
  for (; object && !engine.isProxy(object); object = Object.getPrototypeOf(object) as object) {
    for (const key of engine.inspectKeys(object, true, false)) names.add(key);
  }
  return [...names]
    .filter((name): name is string => typeof name === 'string' && name.startsWith(prefix))
    .slice(0, MAX_NAMES);
}
