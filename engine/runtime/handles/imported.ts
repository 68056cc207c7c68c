// The stand-ins for the host's functions, objects and streams.
import { CANCEL, type Description, Kind, READ, methodNumber } from '../../../protocol/handles';
import {
  type Chunk,
  RemoteIterator,
  RemoteSource,
  streamArguments,
} from '../../../protocol/streams';

type Method = (...args: unknown[]) => unknown;

/**
 * A stand-in weighs little here, and may hold a socket in the host. So when their weight has grown by
 * this much, or by a quarter, the garbage is collected.
 */
const WEIGHT_BETWEEN_COLLECTIONS = 4096;
const STREAM_WEIGHT = 16;

const entries = new Map<number, { identity: number; weight: number }>();
const byIdentity = new Map<number, number>();
/** The tickets of functions and objects, by their stand-ins. */
const exposed = new WeakMap<object, number>();
const sources = new WeakSet();
/** A call that waits for room in the host keeps its stand-in. */
const callees = new WeakMap<object, object>();
/** The tickets that the host has yet to get back. */
const returning = new Set<number>();
let weight = 0;
let nextCollection = WEIGHT_BETWEEN_COLLECTIONS;

export function giveBack(ticket: number): void {
  returning.add(ticket);
  engine.wantExchange();
}

function remove(ticket: number): void {
  const entry = entries.get(ticket);
  if (!entry) return;
  entries.delete(ticket);
  if (byIdentity.get(entry.identity) === ticket) byIdentity.delete(entry.identity);
  weight -= entry.weight;
  giveBack(ticket);
}

/** It keeps `owner` from being collected. */
function newMethod(ticket: number, index: number, owner: () => object): Method {
  let method: Method | undefined;
  return (...args) => {
    if (!entries.has(ticket)) throw new TypeError('The handle has been disposed.');
    method ??= engine.hostFunction(methodNumber(ticket, index));
    const result: unknown = Reflect.apply(method, undefined, args);
    if (engine.isPromise(result)) callees.set(result, owner());
    return result;
  };
}

function newExposed(ticket: number, methods: string[] | undefined): object {
  const owner = (): object => standIn;
  const standIn: object = methods
    ? Object.fromEntries(methods.map((name, index) => [name, newMethod(ticket, index, owner)]))
    : newMethod(ticket, 0, owner);
  const dispose = (): void => {
    remove(ticket);
  };
  return Object.defineProperty(standIn, Symbol.dispose, { value: dispose, configurable: true });
}

function newSource(ticket: number): RemoteSource {
  const owner = (): object => source;
  const [read, cancel] = [newMethod(ticket, READ, owner), newMethod(ticket, CANCEL, owner)];
  const source = new RemoteSource(
    {
      read: () => read() as Promise<Chunk>,
      async cancel(reason) {
        let cancelled: unknown;
        try {
          cancelled = cancel(reason);
        } catch {
          // The reason cannot be copied, or the host has closed it. It gets the ticket back anyway.
        }
        await cancelled;
      },
    },
    () => {
      remove(ticket);
    },
  );
  return source;
}

export function add(description: Description): object {
  const [kind, ticket, identity] = description;
  const earlier = byIdentity.get(identity);
  const known = earlier === undefined ? undefined : engine.standIn(earlier);
  if (known) {
    giveBack(ticket);
    return known;
  }
  const source = kind === Kind.stream || kind === Kind.iterator ? newSource(ticket) : undefined;
  let standIn: object;
  if (!source) standIn = newExposed(ticket, kind === Kind.object ? description[3] : undefined);
  else if (kind === Kind.iterator) standIn = new RemoteIterator(source);
  else standIn = new (engine.use('streams', 'ReadableStream'))(...streamArguments(source));
  const entry = { identity, weight: source ? STREAM_WEIGHT : 1 };
  entries.set(ticket, entry);
  byIdentity.set(identity, ticket);
  if (source) sources.add(standIn);
  else exposed.set(standIn, ticket);
  engine.markAsHandle(standIn);
  engine.standIn(ticket, source ?? standIn);
  weight += entry.weight;
  if (weight > nextCollection) engine.wantExchange();
  return standIn;
}

/** For the stand-in of what the host has exposed. */
export const ticketOf = (value: object): number | undefined => exposed.get(value);

export const isSource = (value: object): boolean => sources.has(value);

function sweep(collectNow: boolean): void {
  for (const ticket of engine.takeForgotten(collectNow)) remove(ticket);
  const next = weight + Math.max(weight / 4, WEIGHT_BETWEEN_COLLECTIONS);
  nextCollection = collectNow ? next : Math.min(nextCollection, next);
}

export function collect(): void {
  sweep(true);
}

/** The tickets to give back. They stay until `confirm`, because the turn may be stopped first. */
export function forgotten(): number[] {
  sweep(weight > nextCollection);
  // `remove` has asked for an exchange, which would begin inside this one.
  for (const ticket of engine.takeForgotten(false)) remove(ticket);
  return [...returning];
}

/** For when the host has taken `given`. Returns whether any of its `doubtful` ones must go back too. */
export function confirm(given: number[], doubtful: number[]): boolean {
  for (const ticket of given) returning.delete(ticket);
  for (const ticket of doubtful) if (!entries.has(ticket)) returning.add(ticket);
  return returning.size > 0;
}
