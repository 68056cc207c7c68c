// What Isolate, Context, Script and Module ask of this isolate, from the host or from inside.
import { STATISTICS } from '../../../protocol/isolated-vm/isolate';
import { type AnyFunction, LocalTarget } from '../../../protocol/isolated-vm/local-target';
import { Transfer } from '../../../protocol/isolated-vm/options';
import { expect } from '../../../protocol/isolated-vm/peer';
import {
  type Completion,
  type Fact,
  type Operation,
  type Target,
  type Transferable,
  isPrimitive,
} from '../../../protocol/isolated-vm/transferable';
import { host } from './host';
import { FIRST, GuestRealm } from './realm';

type Source = [code: string, filename: string, line: number, column: number];

interface Module {
  record: ModuleRecord;
  /** Once it has been instantiated. */
  realm?: GuestRealm;
  /** Only this keeps it alive. */
  meta?: (meta: object) => unknown;
}

const FOREIGN = 'The module belongs to another isolate';

const realms = new WeakMap<object, GuestRealm>();
/** A snapshot's scripts, and a context that has run them and that the host has yet to ask for. */
const preloaded: Source[] = [];
let spare: GuestRealm | undefined;
let lastModule = 0;

function realmOf({ realm }: LocalTarget): GuestRealm {
  expect(realm instanceof GuestRealm);
  return realm;
}

/** An argument that must be a handle of that kind, to something in this isolate. */
function local(argument: Transferable, kind: string, otherwise: string): LocalTarget {
  const isOwn = !isPrimitive(argument) && argument.kind === kind && 'target' in argument;
  if (isOwn && argument.target instanceof LocalTarget) return argument.target;
  throw new Error(otherwise);
}

const realmIn = (context: Transferable): GuestRealm =>
  realmOf(local(context, 'context', 'Invalid context'));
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

/**
 * Compiles the source, which V8 then finds in its own cache. Returns whether a cache was rejected, and
 * a new one. V8 trusts a cache's bytes, so any but the host's is rejected unread.
 */
function check(format: string, [given, produce, , ...source]: Transferable[]): Fact[] {
  const [code, name, ...offsets] = source as Source;
  const cache = !isPrimitive(given) && given.kind === 'code' ? given.code : undefined;
  const accepted = compiling(name, () => engine.precompile(name, code, cache, offsets, format));
  return [
    given === undefined ? undefined : !accepted,
    produce && !accepted ? engine.cacheOf(name, code, format) : undefined,
  ];
}

function namespaceOf(module: LocalTarget): Transferable {
  const { record, realm } = moduleOf(module);
  if (!realm) throw new Error('Module has not been instantiated.');
  return realm.pack(engine.namespace(record), Transfer.reference);
}

/** What `import()` gives, for what the importer has answered. */
function imported(answer: Completion): Completion {
  if ('thrown' in answer) return answer;
  return FIRST.attempt(() => ({
    ...(namespaceOf(local(answer.value, 'module', FOREIGN)) as { target: Target }),
    kind: 'dereference',
  }));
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
    const called = importer.async({ name: 'apply', args });
    const answer = called.then((first) =>
      'value' in first ? (first.value as { completion: Promise<Completion> }).completion : first,
    );
    return realm.promiseOf(answer.then(imported));
  });
}

const OPERATIONS: Partial<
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

  /** Only the host gives an importer, which is the same for every context. */
  createContext(_, [inspector, importer]) {
    if (importer !== undefined) hookImports((importer as { target?: Target } | null)?.target);
    const realm = spare ?? newRealm();
    spare = undefined;
    if (inspector) engine.showContext(realm.global);
    return { kind: 'context', target: new LocalTarget(realm, realm.global), facts: [] };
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

  compileScript: (_, args) => ({
    kind: 'script',
    facts: check('script', args),
    target: new LocalTarget(FIRST, args.slice(3)),
  }),

  run: (script, [transfer, context]) =>
    evaluate(realmIn(context), transfer, script.value as Source),

  compileModule(_, args) {
    const cache = check('module', args);
    const [code, name, ...offsets] = args.slice(3) as Source;
    const record = engine.compileModule(name, code, undefined, offsets);
    const module: Module = { record };
    if (args[2] !== undefined) {
      const meta = local(args[2], 'reference', '`meta` callback must belong to entered isolate');
      engine.onMeta(record, (module.meta = meta.value as () => unknown));
    }
    const facts = [...cache, ++lastModule, false, ...engine.requests(record)];
    return { kind: 'module', target: new LocalTarget(FIRST, module), facts };
  },

  instantiate(root, [context, ...lists]) {
    const realm = realmIn(context);
    const graph: Module[][] = [];
    for (let i = 0; i < lists.length;) {
      const length = Number(lists[i]);
      expect(length > 0);
      const list = lists.slice(i + 1, (i += 1 + length));
      graph.push(list.map((each) => moduleOf(local(each, 'module', FOREIGN))));
    }
    const records = graph.map((list) => list.map(({ record }) => record));
    realm.native('instantiate')(moduleOf(root).record, records);
    for (const [module] of graph) if (module) module.realm ??= realm;
    return undefined;
  },

  evaluate(module, [promised]) {
    const { record, realm } = moduleOf(module);
    if (!realm) throw new Error('Module is uninstantiated');
    try {
      const finished = realm.native('evaluate')(record, false);
      return promised ? realm.pack(finished, Transfer.promise) : undefined;
    } catch (thrown) {
      if (!promised) throw thrown;
      return realm.pack(realm.rejected(thrown), Transfer.promise);
    }
  },

  namespace: namespaceOf,

  /** The host asks for text, because a copy takes a buffer that the next statistics would count. */
  statistics(_, [asText]) {
    const numbers = engine.heapStatistics();
    if (asText) return numbers.join();
    return FIRST.pack(
      Object.fromEntries(STATISTICS.map((name, i) => [name, numbers[i]])),
      Transfer.copy,
    );
  },
};

const ISOLATE = new LocalTarget(FIRST, undefined);

/** Runs `operation` now, on this isolate or on something in it. */
export function operate(target: Target, operation: Operation): Completion {
  const own = target === host.isolate ? ISOLATE : target;
  expect(own instanceof LocalTarget);
  const run = OPERATIONS[operation.name];
  return run ? FIRST.attempt(() => run(own, operation.args)) : own.sync(operation);
}

GuestRealm.operate = operate;
