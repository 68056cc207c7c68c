// The script's functions and streams that the host has.
import { Kind } from '../../../protocol/handles';
import { type Chunk, type Reading, cancelSoon, readingOf } from '../../../protocol/streams';
import { isSource } from './imported';

interface Entry {
  readonly value: object;
  /** The message that it was sent in. */
  readonly call: number;
  readonly isResult: boolean;
  /** A stream is not locked until the host uses it, so a message that is lost leaves it as it was. */
  reading: Reading | undefined;
  /** Whether to cancel it even if the host gives it back unread. */
  cancelsUnread: boolean;
}

const SENT_BETWEEN_EXCHANGES = 256;
const LEAST_TO_AUDIT = 1024;
/** Indices in `engine.heapStatistics()`. */
const [USED, LIMIT, EXTERNAL] = [4, 5, 9];

const entries = new Map<number, Entry>();
const identities = new WeakMap<object, number>();
let lastTicket = 0;
let nextAudit = LEAST_TO_AUDIT;
/** The heap's size at which to see whether the host's garbage is what fills it. */
let crowdedAt = 0;
let crowded = false;

function heap(): [used: number, limit: number] {
  const sizes = engine.heapStatistics();
  return [(sizes[USED] ?? 0) + (sizes[EXTERNAL] ?? 0), sizes[LIMIT] ?? 0];
}

function setCrowdedAt(): void {
  const [used, limit] = heap();
  crowdedAt = used + (limit - used) / 3;
}

export function add(kind: number, value: object, call: number, isResult: boolean): number {
  // After `rows = generate()` as its last expression, a script expects to use `rows` itself. So it
  // does after `rows = hostFunction()`, whose stream is cancelled when its stand-in is collected.
  const cancelsUnread =
    !isSource(value) &&
    (kind === Kind.stream ||
      (kind === Kind.iterator && Reflect.get(value, Symbol.toStringTag) !== 'AsyncGenerator'));
  entries.set(++lastTicket, { value, call, isResult, reading: undefined, cancelsUnread });
  if (crowdedAt === 0) setCrowdedAt();
  // A function weighs little in the host, and may hold much here.
  crowded ||= heap()[0] > crowdedAt;
  if (crowded || lastTicket % SENT_BETWEEN_EXCHANGES === 0) engine.wantExchange();
  return lastTicket;
}

export function identityOf(fn: object, ticket: number): number {
  if (!identities.has(fn)) identities.set(fn, ticket);
  return identities.get(fn) ?? ticket;
}

/** Whether the heap has grown much, and not with garbage that `collect` frees. */
export function isPressed(collect: () => void): boolean {
  if (!crowded) return false;
  crowded = false;
  collect();
  const [used, limit] = heap();
  // Otherwise the next look would come before another sixth of the room had been used.
  return used > crowdedAt - (limit - crowdedAt) / 4;
}

/** For when the host has given back all that it can. */
export function relieve(collect: () => void): void {
  collect();
  setCrowdedAt();
}

function entryAt(ticket: number): Entry {
  const entry = entries.get(ticket);
  if (!entry) throw new TypeError('The function or the stream has been disposed.');
  return entry;
}

/** For one that the host has sent back. */
export function original(ticket: number): object {
  const entry = entryAt(ticket);
  entry.cancelsUnread = false;
  return entry.value;
}

const open = (entry: Entry): Reading =>
  (entry.reading ??= readingOf(entry.value as AsyncIterable<unknown>));

/** The ticket comes last, so that an error can give the place of an argument. */
export function call(...args: unknown[]): unknown {
  const { value } = entryAt(args.pop() as number);
  return Reflect.apply(value as () => unknown, undefined, args);
}

/** The host has given `ms` more to the calls whose work may feed the stream. */
export async function read(ticket: number, ms: number, ...feeders: number[]): Promise<Chunk> {
  for (const feeder of feeders) engine.renewCall(feeder, ms);
  const reading = open(entryAt(ticket));
  let chunk: Chunk = [];
  try {
    return (chunk = await reading.read());
  } finally {
    if (chunk.length === 0 && entries.delete(ticket)) reading.unlock();
  }
}

export async function cancel(ticket: number, reason?: unknown): Promise<void> {
  const entry = entries.get(ticket);
  entries.delete(ticket);
  if (entry) await open(entry).cancel(reason);
}

export function release(tickets: number[]): void {
  for (const ticket of tickets) {
    const entry = entries.get(ticket);
    entries.delete(ticket);
    if (entry?.reading ?? entry?.cancelsUnread) cancelSoon({ cancel: () => open(entry).cancel() });
  }
}

export const wantsAudit = (): boolean => entries.size >= nextAudit;

/** Forgets those whose messages never reached the host, and those that a reset has cut off. */
export function audit(held: number[]): void {
  const kept = new Set(held);
  entries.forEach(({ call, isResult }, ticket) => {
    if (!kept.has(ticket) && !engine.mayBeUnsent(call, isResult)) entries.delete(ticket);
  });
  nextAudit = Math.max(2 * entries.size, LEAST_TO_AUDIT);
}
