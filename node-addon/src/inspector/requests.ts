// A client's requests in the DevTools protocol: what the host keeps of them, and which may interrupt a script.
import type { Priority } from './mailbox';

export interface ClientRequest {
  id: number;
  method: string;
  /** For V8, as JSON. Parsed, it could take many times its length. */
  json: string;
  /** The parameters that the host acts on. */
  params: {
    timeout?: number;
    interval?: number;
    terminateOnResume: boolean;
    breakpointId?: string;
  };
}

/** No client uses it, and its answers are passed on to none. */
export const OWN_ID = -(2 ** 31);

/** V8 reads a little more, and does not say which request was too deep. */
const MAX_DEPTH = 200;

/** These run no script. The rest of `Runtime` may run a getter. */
const PASSIVE =
  /^(Profiler\.|Schema\.|\w+\.(en|dis)able$|Runtime\.(runIfWaiting|getHeapUsage|getIsolateId|release|discard|set))/;

/** The first would find the runtime's own objects. */
export const REFUSED = new Set([
  'Runtime.queryObjects',
  'HeapProfiler.startTrackingHeapObjects',
  'HeapProfiler.stopTrackingHeapObjects',
]);

function isDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((each) => isDeeper(each, levels - 1));
}

/** Gives the answer for a message that is not a request. */
export function parseRequest(text: string): ClientRequest | string {
  let message: Partial<Record<'id' | 'method' | 'params', unknown>> | null;
  try {
    message = JSON.parse(text) as typeof message;
  } catch {
    return errorOf(undefined, 'Message must be valid JSON', -32700);
  }
  const { id, method, params } = message ?? {};
  if (typeof id !== 'number' || id !== (id | 0) || id === OWN_ID) {
    return errorOf(undefined, "Message must have integer 'id' property", -32600);
  }
  if (typeof method !== 'string') {
    return errorOf(id, "Message must have string 'method' property", -32600);
  }
  if (typeof (params ?? {}) !== 'object' || isDeeper(params, MAX_DEPTH)) {
    return errorOf(id, "'params' must be an object of at most 200 levels", -32600);
  }
  // V8 would need a thread for the timeout.
  const { timeout, terminateOnResume, ...rest } = { ...(params as Record<string, unknown>) };
  const { interval, breakpointId } = rest;
  return {
    id,
    method,
    json: JSON.stringify(rest),
    params: {
      ...(typeof timeout === 'number' && timeout > 0 && { timeout }),
      ...(typeof interval === 'number' && { interval }),
      ...(typeof breakpointId === 'string' && { breakpointId }),
      terminateOnResume: Boolean(terminateOnResume),
    },
  };
}

export function textOf({ method, json }: ClientRequest, id: number): string {
  return `{"id":${String(id)},"method":${JSON.stringify(method)},"params":${json}}`;
}

export function errorOf(id: number | undefined, message: string, code = -32000): string {
  return JSON.stringify({ id, error: { code, message } });
}

/** Of a response, as V8 writes it. */
export function idOf(text: string): number | undefined {
  const digits = /^\{"id":(-?\d{1,10}),/.exec(text)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export function priorityOf(method: string): Priority {
  if (method === 'Debugger.pause') return 'urgent';
  if (method === 'Debugger.evaluateOnCallFrame') return 'turn';
  if (method.startsWith('Debugger.')) return 'overtake';
  // V8 answers at once that it knows no other domain.
  const known = /^(Runtime|HeapProfiler)\./.test(method);
  return known && !PASSIVE.test(method) ? 'turn' : 'interrupt';
}
