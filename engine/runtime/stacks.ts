// The source maps of a tenant's scripts. engine/errors/stacks.cc asks about a frame when its stack is
// first read, and remembers the answer.
import { type Steps, atOnce } from '../../protocol/linker';
import { Service } from '../../protocol/schema';
import { type PrivateObject, callPrivate } from './shared/private';
import { type Budget, type Names, type Read, readMap } from './stacks/read';

/** What a map had when it proved too large. After a few tries, it waits for twice as much of either. */
interface Shortage {
  bytes: number;
  ms: number;
  task: number;
  tries: number;
}

/** The collector may take a map back, so that it never holds memory which the script needs. */
type Known = WeakRef<PrivateObject> | Shortage | 'none';

const MAX_KNOWN = 256;
const MAX_TRIES = 3;
/** With a smaller share of time, not even the decoder could be loaded. */
const LEAST_MS = 5;
/** For the pieces of a map on their way in. */
const RESERVE_BYTES = 256 * 1024;
/** As in engine/errors/stacks.cc. */
const DECODER_BYTES = 2816 * 1024;
/** Garbage is collected for a map's sake only with this much time in hand. */
const COLLECTION_MS = 500;

const timeLeft = engine.hostFunction(Service.timeLeft) as () => number;
/** By V8's number for the script, the oldest first. */
const known = new Map<number, Known>();
/** By the module's name and the map's URL. These cannot be read again when they are needed. */
const readAhead = new Map<string, PrivateObject | undefined>();
let bytesAhead = 0;
/** The time that maps have taken in the present turn. */
let spent = { task: -1, ms: 0 };

const shareOfMemory = (collect: boolean): number =>
  (engine.freeMemory(collect) - RESERVE_BYTES) / 2;

function budgetNow(): Budget & Shortage {
  const task = engine.taskCount();
  if (spent.task !== task) spent = { task, ms: 0 };
  const ms = timeLeft() / 3 - spent.ms;
  return { bytes: shareOfMemory(false), ms, task, tries: 1, until: engine.now() + ms };
}

function remember(script: number, what: Known): void {
  if (known.size >= MAX_KNOWN) known.delete(known.keys().next().value as number);
  // A script that did not compile has no number.
  if (script !== 0) known.set(script, what);
}

function mapOf(script: number, names: Names, url: string): PrivateObject | Shortage | 'none' {
  const key = url.startsWith('data:') ? '' : `${names.compiled} ${url}`;
  if (readAhead.has(key)) return readAhead.get(key) ?? 'none';
  const before = known.get(script);
  if (before === 'none') return before;
  const kept = before instanceof WeakRef ? before.deref() : undefined;
  if (kept) return kept;
  const short = before instanceof WeakRef ? undefined : before;
  if (short?.task === engine.taskCount()) return short;
  const budget = budgetNow();
  if (budget.ms < LEAST_MS) return budget;
  if (short) {
    const isAmple = budget.bytes > 2 * short.bytes || budget.ms > 2 * short.ms;
    short.task = budget.task;
    if (short.tries >= MAX_TRIES && !isAmple) return short;
    budget.tries += short.tries;
  }
  const start = engine.now();
  budget.enlarge = () => {
    budget.enlarge = undefined;
    if (budget.until - engine.now() < COLLECTION_MS) return;
    budget.bytes = Math.max(budget.bytes, shareOfMemory(true));
  };
  const read = atOnce(readMap(names, url, budget, false));
  spent.ms += engine.now() - start;
  if (typeof read === 'object') {
    remember(script, new WeakRef(read.map));
    return read.map;
  }
  remember(script, read === 'none' ? read : budget);
  return read === 'none' ? read : budget;
}

/**
 * The frame's original location and function name, if it has them, or undefined if the map cannot be
 * read now. `places` has three numbers each for the frame, its function and its caller.
 */
export function originOf(
  script: number,
  scriptName: unknown,
  compiled: string,
  source: string,
  given: string | true,
  functionName: unknown,
  places: number[],
): [location?: string, name?: string | undefined] | undefined {
  const url = given === true ? callPrivate('source-maps', 'mapUrlIn', source) : given;
  const shown = typeof scriptName === 'string' ? scriptName : '';
  const map = url ? mapOf(script, { shown, compiled }, url) : 'none';
  if (map === 'none') return [];
  if (Object.hasOwn(map, 'task')) return undefined;
  const json = `[[${[0, 3, 6].map((at) => places.slice(at, at + 3).join()).join('],[')}]]`;
  const name = typeof functionName === 'string' ? functionName : '';
  return callPrivate('source-maps', 'mapFrame', map as PrivateObject, source, name, json);
}

/** A stack cannot wait for an asynchronous resolver, so the map of its module is read with the module. */
export function* readMapAhead(name: string, url: string): Steps<void> {
  if (readAhead.has(`${name} ${url}`) || engine.freeMemory(false) < DECODER_BYTES) return;
  const { bytes, until } = budgetNow();
  const read: Read | string = yield* readMap(
    { shown: name, compiled: name },
    url,
    { bytes: bytes / 4 - bytesAhead, until },
    true,
  );
  readAhead.set(`${name} ${url}`, typeof read === 'object' ? read.map : undefined);
  if (typeof read === 'object') bytesAhead += read.bytes;
}
