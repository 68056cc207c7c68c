// A guest's operations on what is in an isolate: another's, or its own, for the sake of a timeout.
import { now } from '../base/clock';
import type { Call } from '../channel/call';
import { STATES } from '../protocol/isolated-vm/isolate';
import { expect } from '../protocol/isolated-vm/peer';
import {
  type Completion,
  type Operation,
  type Role,
  type Target,
  type Transferable,
  isPrimitive,
} from '../protocol/isolated-vm/transferable';
import { sizeOfAll, sizeOfCompletion } from './executor';
import type { Home } from './guest-target';
import { Lease } from './lease';

const FOR_VALUES = ['copy', 'get', 'set', 'delete', 'apply', 'call', 'spread'];

/** What a guest may ask of a handle. The other operations are for the host alone. */
export const OPERATIONS: Record<Role, unknown[]> = {
  value: FOR_VALUES,
  context: [...FOR_VALUES, 'eval', 'closure'],
  script: ['run'],
  module: ['instantiate', 'evaluate', 'namespace'],
  isolate: ['createContext', 'compileScript', 'compileModule', 'statistics', ...STATES],
  memory: [],
};

/** Those that can have a timeout. */
export const OWN_OPERATIONS: unknown[] = ['apply', 'eval', 'closure', 'run', 'evaluate'];

/** Keeps the contexts, scripts and modules among `values`, which the guest may release meanwhile. */
export function holding(values: Transferable[]): () => void {
  const targets = values.flatMap((value) =>
    !isPrimitive(value) && 'facts' in value ? value.target : [],
  );
  for (const target of targets) target.retain();
  return () => {
    for (const target of targets) target.release();
  };
}

/** Else the target's isolate would be given a handle that was meant to be its own. */
function checkHomes({ home }: Target, { name, args }: Operation): void {
  if (name !== 'run' && name !== 'instantiate') return;
  for (const arg of args) {
    if (isPrimitive(arg)) continue;
    expect('facts' in arg);
    if (arg.target.home === home) continue;
    throw new Error(
      arg.kind === 'context' ? 'Invalid context' : 'The module belongs to another isolate',
    );
  }
}

/** A guest's other clocks are no finer than this, so that they are poor tools for timing caches. */
const TICK_NS = 100_000n;

function coarsened(completion: Completion): Completion {
  if (!('value' in completion) || typeof completion.value !== 'bigint') return completion;
  return { value: completion.value - (completion.value % TICK_NS) };
}

function within(operation: Operation, deadline: number): Operation {
  const timeout = Math.min(operation.timeout ?? Infinity, deadline - now());
  return timeout < Infinity ? { ...operation, timeout } : operation;
}

/** The other isolate's time counts against `deadline`. */
export function relaySync(
  from: Home,
  target: Target,
  operation: Operation,
  deadline: number,
): Completion {
  if (STATES.includes(operation.name)) return coarsened(target.sync(operation));
  if (!from.link.blocking) {
    // The host's thread would have to wait for it.
    throw new Error('In an asynchronous call, an isolate cannot call another synchronously');
  }
  checkHomes(target, operation);
  const { link } = target.home as Home;
  const release = holding(operation.args);
  target.retain();
  try {
    return link.onBehalfOf(from.link, deadline, () => target.sync(within(operation, deadline)));
  } finally {
    target.release();
    release();
  }
}

/** For a guest's own `timeout` in an asynchronous operation. Returns false if it should ask for a nested call instead. */
export function limit({ link }: Home, action: string, timeout: unknown, call: Call): boolean {
  if (link.blocking) return false;
  if (action === 'unlimit') link.timing.unlimit(call);
  else {
    expect(typeof timeout === 'number' && timeout > 0 && timeout < 2 ** 31);
    link.timing.limit(call, timeout);
  }
  return true;
}

/** In the guest's own isolate, or one that it has made, it gets the time that is left until `deadline`. */
export function relayAsync(
  from: Home,
  target: Target,
  operation: Operation,
  deadline: number,
): Promise<Completion> {
  checkHomes(target, operation);
  const isOwn = from.link.family.includes((target.home as Home).link.family);
  const release = holding(operation.args);
  const lease = new Lease(from.link.account, sizeOfAll(operation.args));
  const letGo = lease.retain();
  for (const arg of operation.args) {
    if (isPrimitive(arg) || arg.kind !== 'promise') continue;
    void arg.completion.then((settled) => {
      lease.add(sizeOfCompletion(settled));
    });
  }
  target.retain();
  return target.async(isOwn ? within(operation, deadline) : operation).then((completion) => {
    target.release();
    release();
    letGo();
    return completion;
  });
}
