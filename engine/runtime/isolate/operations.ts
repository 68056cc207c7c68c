// What Isolate, Context, Script and Module ask of the guest. The host has checked the arguments.
import { type AnyFunction, LocalTarget } from '../../../protocol/isolated-vm/local-target';
import { Transfer } from '../../../protocol/isolated-vm/options';
import type { Transferable, Target } from '../../../protocol/isolated-vm/transferable';
import { expect } from '../../../protocol/isolated-vm/peer';
import { FIRST, GuestRealm } from './realm';

type Source = [code: string, filename: string, line: number, column: number];

interface Module {
  record: ModuleRecord;
  /** Once it has been instantiated. */
  realm?: GuestRealm;
}

const realms = new WeakMap<object, GuestRealm>();
/** A snapshot's scripts, and a context that has run them and that the host has yet to ask for. */
const preloaded: Source[] = [];
let spare: GuestRealm | undefined;

export function local(target: Target): LocalTarget {
  expect(target instanceof LocalTarget);
  return target;
}

function realmOf({ realm }: LocalTarget): GuestRealm {
  expect(realm instanceof GuestRealm);
  return realm;
}

const targetIn = (transferable: Transferable): Target =>
  (transferable as { target: Target }).target;
const targetOf = (transferable: Transferable): LocalTarget => local(targetIn(transferable));
const moduleOf = (target: LocalTarget): Module => target.value as Module;

/** isolated-vm puts a syntax error's position in its message, where the engine has it as a frame. */
function compiling<T>(filename: string, compile: () => T): T {
  try {
    return compile();
  } catch (thrown) {
    const { stack, message } = Object(thrown) as Partial<Error>;
    const start = `SyntaxError: ${String(message)}\n    at `;
    const position =
      typeof stack === 'string' && stack.startsWith(start) && stack.slice(start.length);
    if (!position || !position.startsWith(filename) || position.includes('\n')) throw thrown;
    throw new SyntaxError(`${String(message)} [${position}]`);
  }
}

/** A copy of `facts`, which holds a reference to `value`. */
function made(realm: GuestRealm, value: unknown, facts: object = {}): Transferable {
  const wrapper = FIRST.newToken(() => ({
    kind: 'reference',
    target: new LocalTarget(realm, value),
  }));
  return FIRST.pack({ wrapper, ...facts }, Transfer.copy);
}

function run(realm: GuestRealm, [code, name, ...offsets]: Source): unknown {
  return compiling(name, () => realm.native('runScript')(name, code, undefined, offsets));
}

function evaluate(realm: GuestRealm, transfer: Transferable, source: Source): Transferable {
  return realm.pack(run(realm, source), Number(transfer), 'undefined');
}

/** V8 cannot copy a context, but it finds the scripts' compiled code in its own cache. */
function newRealm(): GuestRealm {
  const realm = new GuestRealm(engine.newContext());
  realms.set(realm.global, realm);
  for (const source of preloaded) run(realm, source);
  return realm;
}

/** Compiles the source, which V8 then finds in its own cache. */
function check(format: string, [given, produce, ...source]: Transferable[]): object {
  const [code, name, ...offsets] = source as Source;
  const cache = (given as { code: CodeCache } | undefined)?.code;
  const accepted = compiling(name, () => engine.precompile(name, code, cache, offsets, format));
  return {
    rejected: cache && !accepted,
    cache: produce && !accepted ? engine.cacheOf(name, code, format) : undefined,
  };
}

function hookImports(importer: Target | undefined): void {
  engine.onImport((specifier, referrer, global) => {
    const realm = realms.get(global) ?? FIRST;
    if (!importer) return realm.rejected(new Error('Not supported'));
    const args = [
      Transfer.promise,
      undefined,
      specifier,
      typeof referrer === 'string' ? referrer : '',
    ];
    return realm.promiseOf(importer.async({ name: 'apply', args }));
  });
}

export const OPERATIONS: Partial<
  Record<string, (target: LocalTarget, args: Transferable[]) => Transferable>
> = {
  /** The arguments after the warm-up script are the four parts of each Source. */
  preload(_, [warmUp, ...parts]) {
    hookImports(undefined);
    for (let i = 0; i < parts.length; i += 4) preloaded.push(parts.slice(i, i + 4) as Source);
    spare = newRealm();
    if (typeof warmUp === 'string') run(newRealm(), [warmUp, '<isolated-vm>', 0, 0]);
    return undefined;
  },

  createContext(_, [importer]) {
    hookImports(importer === undefined ? undefined : targetIn(importer));
    const realm = spare ?? newRealm();
    spare = undefined;
    return made(realm, realm.global);
  },

  eval: (context, [transfer, ...source]) => evaluate(realmOf(context), transfer, source as Source),

  closure(context, [transfer, code, name, line, column, ...args]) {
    const realm = realmOf(context);
    const fn = compiling(name as string, () =>
      realm.native('compileFunction')(
        name as string,
        code as string,
        undefined,
        [line as number, column as number],
        args.map((_, i) => `$${String(i)}`),
      ),
    ) as AnyFunction;
    const values = args.map((transferable) => realm.unpack(transferable));
    return realm.pack(realm.apply(fn, realm.global, values), Number(transfer));
  },

  compileScript: (_, args) => made(FIRST, args.slice(2), check('script', args)),

  run: (script, [transfer, context]) =>
    evaluate(realmOf(targetOf(context)), transfer, script.value as Source),

  compileModule(_, args) {
    const facts = check('module', args);
    const [code, name, ...offsets] = args.slice(2) as Source;
    const record = engine.compileModule(name, code, undefined, offsets);
    return made(FIRST, { record }, { ...facts, specifiers: engine.requests(record) });
  },

  instantiate(root, [context, ...lists]) {
    const realm = realmOf(targetOf(context));
    const graph: Module[][] = [];
    for (let i = 0; i < lists.length;) {
      const list = lists.slice(i + 1, (i += 1 + Number(lists[i])));
      graph.push(list.map((each) => moduleOf(targetOf(each))));
    }
    const records = graph.map((list) => list.map(({ record }) => record));
    realm.native('instantiate')(moduleOf(root).record, records);
    for (const [module] of graph) if (module) module.realm ??= realm;
    return undefined;
  },

  evaluate(module, [promised]) {
    const { record, realm = FIRST } = moduleOf(module);
    try {
      const finished = realm.native('evaluate')(record, false);
      return promised ? realm.pack(finished, Transfer.promise) : undefined;
    } catch (thrown) {
      if (!promised) throw thrown;
      return realm.pack(realm.rejected(thrown), Transfer.promise);
    }
  },

  namespace(module) {
    const { record, realm = FIRST } = moduleOf(module);
    return realm.pack(engine.namespace(record), Transfer.reference);
  },

  statistics: () => FIRST.pack(engine.heapStatistics(), Transfer.copy),
};
