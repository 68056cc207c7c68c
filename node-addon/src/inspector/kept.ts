// What the host keeps of one client's requests: those that wait for an answer, and the settings that a
// session needs when its engine is replaced. Both are bounded, and held on the tenant's account.
import { type Account, RECORD_BYTES } from '../channel/account';
import type { ClientRequest } from './requests';

const MAX_PENDING = 10_000;
/** The largest request fits. */
const MAX_PENDING_BYTES = 72 * 2 ** 20;
const MAX_SETTINGS_BYTES = 8 * 2 ** 20;
/** V8 makes a breakpoint's ID of its URL, and of a few numbers that take no more than this. */
const ID_PREFIX_LENGTH = 64;

const SETTING =
  /^(\w+\.enable|Runtime\.set\w+|Debugger\.set(AsyncCallStackDepth|BlackboxPatterns|BreakpointsActive|PauseOnExceptions|SkipAllPauses))$/;
const BREAKPOINT = /^Debugger\.set(BreakpointByUrl|InstrumentationBreakpoint)$/;

const isSetting = ({ method }: ClientRequest): boolean =>
  SETTING.test(method) || BREAKPOINT.test(method);

/** A breakpoint's URL is kept twice, because it is in its ID too. */
function costOf({ method, json, params }: ClientRequest): number {
  const idLength = BREAKPOINT.test(method) ? json.length : (params.breakpointId?.length ?? 0);
  return RECORD_BYTES + 2 * (method.length + json.length + idLength);
}

/** Of the breakpoint that a hostile `response` names. */
function keyOf(request: ClientRequest, response: string): string | undefined {
  const entry = /"breakpointId":"(?:[^"\\]|\\.)*"/.exec(response.slice(0, 2 ** 16))?.[0];
  try {
    const { breakpointId } = JSON.parse(`{${entry ?? ''}}`) as { breakpointId?: string };
    const fits = breakpointId && breakpointId.length <= request.json.length + ID_PREFIX_LENGTH;
    return fits ? `#${breakpointId}` : undefined;
  } catch {
    return undefined;
  }
}

export class Kept {
  readonly #pending = new Map<number, ClientRequest>();
  readonly #settings = new Map<string, ClientRequest>();
  #account: Account | undefined;
  #pendingBytes = 0;
  /** The part of that which may become settings. */
  #reservedBytes = 0;
  #settingsBytes = 0;

  get pending(): ClientRequest[] {
    return [...this.#pending.values()];
  }

  /** The requests that would make a new session like the present one. */
  get settings(): ClientRequest[] {
    return [...this.#settings.values()];
  }

  /** Whether the account has room to send all the settings. */
  get canReplay(): boolean {
    return this.#settings.size === 0 || (this.#account?.fits(this.#settingsBytes) ?? true);
  }

  /** From now on, `account` pays. */
  chargeTo(account: Account | undefined): void {
    const bytes = this.#pendingBytes + this.#settingsBytes;
    this.#account?.hold(-bytes);
    this.#account = account;
    account?.hold(bytes);
  }

  /** Whether that setting has been made, or asked for. */
  has(method: string): boolean {
    return this.#settings.has(method) || this.pending.some((each) => each.method === method);
  }

  find(id: number): ClientRequest | undefined {
    return this.#pending.get(id);
  }

  /** Gives the reason if it cannot be kept. */
  add(request: ClientRequest): string | undefined {
    const cost = costOf(request);
    if (this.#pending.size >= MAX_PENDING || this.#pending.has(request.id)) {
      return 'Too many requests are waiting, or one has this ID';
    }
    if (this.#pendingBytes + cost > MAX_PENDING_BYTES) {
      return 'The requests that are waiting would take more than 72 MiB';
    }
    const replaced = this.#settings.get(request.method);
    const growth = isSetting(request) ? cost - (replaced ? costOf(replaced) : 0) : 0;
    if (growth > 0 && this.#settingsBytes + this.#reservedBytes + growth > MAX_SETTINGS_BYTES) {
      return "This client's settings and breakpoints would take more than 8 MiB";
    }
    this.#pending.set(request.id, request);
    this.#countPending(request, cost);
    return undefined;
  }

  /** For a request that has been answered. It has succeeded if there is a `response`, which is hostile. */
  settle(request: ClientRequest, response?: string): void {
    const { id, method, params } = request;
    this.#pending.delete(id);
    this.#countPending(request, -costOf(request));
    if (response === undefined) return;
    if (SETTING.test(method)) this.#set(method, request);
    else if (method === 'Debugger.removeBreakpoint') this.#set(`#${params.breakpointId ?? ''}`);
    else if (BREAKPOINT.test(method)) {
      const key = keyOf(request, response);
      if (key) this.#set(key, request);
    } else if (method.endsWith('.disable')) {
      const domain = method.slice(0, -'disable'.length);
      for (const [key, kept] of this.#settings) if (kept.method.startsWith(domain)) this.#set(key);
    }
  }

  #countPending(request: ClientRequest, bytes: number): void {
    this.#pendingBytes += bytes;
    if (isSetting(request)) this.#reservedBytes += bytes;
    this.#account?.hold(bytes);
  }

  /** Without a request, it deletes the setting. */
  #set(key: string, request?: ClientRequest): void {
    const old = this.#settings.get(key);
    const growth = (request ? costOf(request) : 0) - (old ? costOf(old) : 0);
    if (request) this.#settings.set(key, request);
    else this.#settings.delete(key);
    this.#settingsBytes += growth;
    this.#account?.hold(growth);
  }
}
