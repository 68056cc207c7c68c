// From a specifier to a module that has been loaded and compiled, once.
import type { Steps } from '../../../protocol/linker';
import { MAX_BATCH, type Resolved, SWITCHED_OFF } from '../../../protocol/modules';
import { callPrivate } from '../shared/private';
import { builtIn, isBuiltIn, isReplaceable } from './built-ins';
import { compile } from './compile';
import { fromDataUrl } from './data-url';
import { type Entry, entries, entryOfValue, isEs } from './entry';
import { isNotFound } from './errors';
import { type Kind, type Unit, keyOf, load, loadMany, resolve, unitOf } from './fetch';
import { asLocation, folderOf, isRelative, joined } from './names';
import { forgetInterrupted } from './synthetic';

/** A resolver's answer, and what makes the module's name from it. */
type Found = [resolved: Resolved, suffix: string];

const MAX_CONFIGS = 32;

/**
 * The names that the stock resolver has given, by `keyOf`. Asking the host takes far longer. They last
 * for one call, since a later one may find other files, or be a clone's with another resolver.
 */
let memo = { call: 0, names: new Map<string, string>() };

function answers(): Map<string, string> {
  const call = engine.call();
  if (memo.call !== call) memo = { call, names: new Map() };
  return memo.names;
}

/** Calls `use` with what the resolver makes of the specifier, or else of its other reading. */
function* either<T>(
  specifier: string,
  referrer: string,
  kind: Kind,
  use: (found: Found) => Steps<T>,
): Steps<T> {
  try {
    return yield* use([yield* resolve(specifier, referrer, kind), '']);
  } catch (first) {
    const other = isNotFound(first) && asLocation(specifier, referrer, kind === 'import');
    if (!other) throw first;
    try {
      return yield* use([yield* resolve(other.specifier, other.referrer, kind), other.suffix]);
    } catch (second) {
      throw isNotFound(second) ? first : second;
    }
  }
}

/** The JSON of the `compilerOptions` in the nearest tsconfig.json or jsconfig.json. */
function* compilerOptionsFor(name: string): Steps<string> {
  const texts: string[] = [];
  function* read(specifier: string, referrer: string): Steps<boolean> {
    let unit;
    try {
      unit = yield* load(yield* resolve(specifier, referrer, 'require'));
    } catch (error) {
      if (isNotFound(error)) return false;
      throw error;
    }
    const [options, parents] = callPrivate('typescript', 'readConfig', unit.name, unit.source);
    for (const parent of texts.push(options) < MAX_CONFIGS ? parents.reverse() : []) {
      if (!(yield* read(parent, unit.name))) yield* read(`${parent}/tsconfig.json`, unit.name);
    }
    return true;
  }
  for (let from = name; from !== '.' && from !== '/'; from = folderOf(from)) {
    if ((yield* read('./tsconfig.json', from)) || (yield* read('./jsconfig.json', from))) break;
  }
  return `[${texts.join()}]`;
}

export function* compileUnit(unit: Unit, suffix = ''): Steps<Entry> {
  const jsx = unit.jsx ? yield* compilerOptionsFor(unit.name) : undefined;
  if (suffix === '') return compile(unit, jsx);
  return { ...compile({ ...unit, name: unit.name + suffix }, jsx), suffix };
}

/** The module that the resolver has given before for the same question, if its answers can be kept. */
export function remembered(specifier: string, referrer: string, kind: Kind): Entry | undefined {
  forgetInterrupted();
  const name = answers().get(keyOf(specifier, referrer, kind));
  return name === undefined ? undefined : entries.get(name);
}

/** Returns the name that it has. */
function* add(unit: Unit, suffix = ''): Steps<string> {
  let entry = yield* compileUnit(unit, suffix);
  // A query gives no second instance of a CommonJS module.
  if (suffix && !isEs(entry)) entry = yield* compileUnit(unit);
  // Another import may have loaded it meanwhile.
  if (!entries.has(entry.name)) entries.set(entry.name, entry);
  return entry.name;
}

/** For a module that the stock resolver has sent unasked, as its answer for `specifier`. */
export function* addAhead(specifier: string, unit: Unit): Steps<void> {
  answers().set(keyOf(specifier, '', 'import'), yield* add(unit));
}

/** Leaves the registry as it is in a new tenant. */
export function forgetModules(): void {
  entries.clear();
  memo = { call: 0, names: new Map() };
}

/** Loads, in few calls to the host, those of the specifiers that seem to be new files. */
export function* loadAhead(specifiers: string[], referrer: string, kind: Kind): Steps<void> {
  if (answers().size === 0 || referrer.startsWith('data:')) return;
  const wanted = specifiers.filter(
    (each) =>
      isRelative(each) && !remembered(each, referrer, kind) && !entries.has(joined(each, referrer)),
  );
  for (let at = 0; at < wanted.length;) {
    const batch = yield* loadMany(wanted.slice(at, at + MAX_BATCH), referrer, kind);
    if (batch.length === 0) return;
    for (const [name, answer] of batch) {
      const unit = yield* unitOf(answer);
      if (!entries.has(name)) yield* add(unit);
      answers().set(keyOf(wanted[at++] ?? '', referrer, kind), name);
    }
  }
}

function* fromHost(specifier: string, referrer: string, kind: Kind): Steps<Entry> {
  // Its text may be longer than the host takes, and it is in no folder.
  if (referrer.startsWith('data:')) referrer = '';
  yield* loadAhead([specifier], referrer, kind);
  const known = remembered(specifier, referrer, kind);
  if (known) return known;
  return yield* either(specifier, referrer, kind, function* ([resolved, suffix]) {
    let name = resolved[0] + suffix;
    if (!entries.has(name)) name = yield* add(yield* load(resolved), suffix);
    if (resolved[2]) answers().set(keyOf(specifier, referrer, kind), name);
    return entries.get(name) as Entry;
  });
}

const isNodes = (specifier: string): boolean =>
  isBuiltIn(specifier) && engine.processSettings() !== undefined;

/** What the resolver has in place of a built-in module that a tenant cannot use. */
function* replacementOf(
  specifier: string,
  referrer: string,
  kind: Kind,
): Steps<string | undefined> {
  try {
    const [name] = yield* resolve(specifier, referrer, kind);
    // npm has packages of these names, which Node passes over.
    return name === specifier || `/${name}`.includes(`/node_modules/${specifier}/`)
      ? undefined
      : name;
  } catch {
    return undefined;
  }
}

export function* find(specifier: string, referrer: string, kind: Kind): Steps<Entry> {
  const known = remembered(specifier, referrer, kind);
  if (known) return known;
  if (kind === 'import' && specifier.startsWith('data:')) return fromDataUrl(specifier);
  if (!isNodes(specifier)) return yield* fromHost(specifier, referrer, kind);
  const other = isReplaceable(specifier)
    ? yield* replacementOf(specifier, referrer, kind)
    : undefined;
  if (other !== undefined && other !== SWITCHED_OFF)
    return yield* fromHost(specifier, referrer, kind);
  const entry = builtIn(specifier);
  if (other === undefined || kind === 'import') return entry;
  // The package expects an empty object, unless it has seen `process`, as TypeScript does.
  return entryOfValue(SWITCHED_OFF, Object.create(entry.module?.exports as object));
}

/** What `find` would load. It is undefined for a built-in module. */
export function* locate(specifier: string, referrer: string, kind: Kind): Steps<Found | undefined> {
  // It throws if there is no such module.
  if (isNodes(specifier)) return void builtIn(specifier);
  // eslint-disable-next-line require-yield -- there is nothing more to ask
  return yield* either(specifier, referrer, kind, function* (found) {
    return found;
  });
}
