// A client's requests in the DevTools protocol: which may interrupt a script, and which make the settings
// that a session keeps when its engine is replaced.
import type { Priority } from './mailbox';

export interface ClientRequest {
  id: number;
  method: string;
  params: Record<string, unknown>;
}

/** No client uses it, and its answers are passed on to none. */
export const OWN_ID = -(2 ** 31);

/** V8 reads a little more, and does not say which request was too deep. */
const MAX_DEPTH = 200;

/** These run no script. The rest of `Runtime` may run a getter. */
const PASSIVE =
  /^(Profiler\.|Schema\.|\w+\.(en|dis)able$|Runtime\.(runIfWaiting|getHeapUsage|getIsolateId|release|discard|set))/;
const SETTING =
  /^(\w+\.enable|Runtime\.set\w+|Debugger\.set(AsyncCallStackDepth|BlackboxPatterns|BreakpointsActive|PauseOnExceptions|SkipAllPauses))$/;
const BREAKPOINT = /^Debugger\.set(BreakpointByUrl|InstrumentationBreakpoint)$/;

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
  let message: Partial<Record<keyof ClientRequest, unknown>> | null;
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
  return { id, method, params: { ...(params as object) } };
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

/** For a breakpoint's ID, from its entry in a response. */
function keyOf(entry: string): string {
  try {
    return `#${(JSON.parse(`{${entry}}`) as { breakpointId: string }).breakpointId}`;
  } catch {
    return '#';
  }
}

/** The requests that would make a new session like the present one. */
export class Settings {
  readonly #requests = new Map<string, ClientRequest>();

  has(method: string): boolean {
    return this.#requests.has(method);
  }

  values(): Iterable<ClientRequest> {
    return this.#requests.values();
  }

  /** For a request that has succeeded. `response` is hostile. */
  record(request: ClientRequest, response: string): void {
    const { method, params } = request;
    if (SETTING.test(method)) this.#requests.set(method, request);
    else if (method === 'Debugger.removeBreakpoint') {
      this.#requests.delete(`#${String(params.breakpointId)}`);
    } else if (BREAKPOINT.test(method)) {
      const id = /"breakpointId":"(?:[^"\\]|\\.)*"/.exec(response.slice(0, 2 ** 16))?.[0];
      if (id) this.#requests.set(keyOf(id), request);
    } else if (method.endsWith('.disable')) {
      const domain = method.slice(0, -'disable'.length);
      for (const [key, kept] of this.#requests) {
        if (kept.method.startsWith(domain)) this.#requests.delete(key);
      }
    }
  }
}
