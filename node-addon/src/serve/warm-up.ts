// Makes a fresh site's snapshot quick. A reset throws away all that V8 has compiled for a request, so
// made-up requests are served and undone in a scratch clone, and the code that they need is saved.
// Nothing of a real request comes here.
import { now } from '../base/clock';
import { Semaphore } from '../base/semaphore';
import { Service } from '../protocol/schema';
import type { Origin } from '../tenant/lifecycle';
import { loadRequest } from '../tenant/requests';
import { Scratch, Spoilt, TOO_LATE } from '../tenant/scratch';
import type { Snapshot } from '../tenant/snapshot';
import type { WarmUp } from '../tenant/template';

/**
 * How often each page is asked for before each optimisation. Optimised code makes some objects in
 * other shapes, so the second is what keeps real requests from losing it.
 */
const ROUNDS = [4, 1];
const MAX_PATHS = 6;
const MAX_ATTEMPTS = 4;
const REQUEST_MS = 2000;
const OPTIMIZE_SECONDS = 2;
/** Each is for all the attempts together, and again for compiling alone. */
const CPU_MS = 10_000;
const WALL_MS = 60_000;
/** How much of a response is searched for links. */
const MAX_PAGE = 2 ** 16;
const LINK = /href="(\/(?!\/)[\w./~-]{1,200})"/g;
const FIELDS =
  '\nhost:localhost\nuser-agent:donky\naccept:text/html,*/*\naccept-language:en-US,en;q=0.9';

/** Each takes as much memory as an instance, and a core. */
const oneAtATime = new Semaphore(1);

export interface WarmUpListener {
  onCpu(ms: number): void;
  /** `message` says why it is not `optimized`, and may be a tenant's text. */
  onWarmUp(outcome: { result: string; ms: number; message: string | undefined }): void;
}

/** Gives the start of the response's body, or undefined if the request runs out of time. */
async function get(scratch: Scratch, handle: number, path: string): Promise<string | undefined> {
  let page = '';
  const take = (frame: unknown): void => {
    const body: unknown = Array.isArray(frame) ? frame[3] : frame;
    const room = MAX_PAGE - page.length;
    if (typeof body === 'string') page += body.slice(0, room);
    if (body instanceof Uint8Array) page += Buffer.from(body.subarray(0, room)).toString('latin1');
  };
  let close = (): void => undefined;
  const closed = new Promise((resolve) => (close = resolve.bind(undefined, false)));
  const write = ([, frame]: unknown[]): unknown => {
    take(frame);
    // Only a head that gives a size has chunks to follow.
    const more = Array.isArray(frame) ? typeof frame[3] === 'number' : frame !== null;
    if (!more) close();
    return frame === null || Array.isArray(frame) ? more : Promise.resolve(true);
  };
  scratch.services.set(Service.write, { run: write }).set(Service.closed, { run: () => closed });
  const head = [handle, 'GET', `http://localhost${path}`, FIELDS, null];
  const result = await scratch.callAndUndo(() => loadRequest('respond', head, false), REQUEST_MS);
  take(result);
  return result === TOO_LATE ? undefined : page;
}

class Attempts {
  readonly #paths: Set<string>;
  readonly #parts = new Set<string>();
  /** The path that was asked for last. */
  #latest = '';
  #followsLinks: boolean;
  #deadline = 0;
  #cpuMs = 0;

  constructor(
    private readonly origin: Origin,
    private readonly signal: AbortSignal,
    private readonly listener: WarmUpListener,
    private readonly onMemory: (bytes: number) => void,
    paths: readonly string[] | undefined,
  ) {
    this.#paths = new Set(paths ?? ['/']);
    this.#followsLinks = !paths;
  }

  async run(): Promise<Snapshot | undefined> {
    const began = now();
    let message: string | undefined;
    const giveUp = (error: unknown): undefined => {
      message = error instanceof Error ? error.message : '';
    };
    this.#deadline = began + WALL_MS;
    const optimized = await this.#optimize().catch(giveUp);
    this.#deadline = now() + WALL_MS;
    const snapshot = optimized ?? (await this.#inScratch(CPU_MS).catch(giveUp));
    const result = optimized ? 'optimized' : snapshot ? 'compiled' : 'failed';
    const ms = Math.round(now() - began);
    if (!this.signal.aborted) this.listener.onWarmUp({ result, ms, message });
    return snapshot;
  }

  async #optimize(): Promise<Snapshot> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#inScratch(CPU_MS - this.#cpuMs, (scratch) => this.#exercise(scratch));
      } catch (error) {
        if (!(error instanceof Spoilt) || attempt === MAX_ATTEMPTS) throw error;
        for (const part of error.parts) this.#parts.add(part);
        if (error.parts.length > 0) continue;
        if (!this.#paths.delete(this.#latest) || this.#paths.size === 0) throw error;
      }
    }
  }

  async #exercise(scratch: Scratch): Promise<void> {
    for (const rounds of ROUNDS) {
      for (let round = 0; round < rounds; round++) {
        for (const path of this.#paths) {
          this.#latest = path;
          const page = await get(scratch, this.origin.host.lastStream + 1, path);
          if (page === undefined) this.#paths.delete(path);
          else if (this.#followsLinks) this.#follow(page);
          this.#count(scratch.memoryBytes);
        }
      }
      await scratch.step('optimize', OPTIMIZE_SECONDS);
    }
  }

  /** Adds one link for each first segment. */
  #follow(homePage: string): void {
    const segments = new Set(['']);
    this.#followsLinks = false;
    for (const [, path = ''] of homePage.matchAll(LINK)) {
      const segment = path.split('/')[1] ?? '';
      if (this.#paths.size < MAX_PATHS && !segments.has(segment)) this.#paths.add(path);
      segments.add(segment);
    }
  }

  async #inScratch(cpuMs: number, use?: (scratch: Scratch) => Promise<void>): Promise<Snapshot> {
    this.signal.throwIfAborted();
    const scratch = await Scratch.start(this.origin, cpuMs);
    const end = scratch.dispose.bind(scratch);
    this.signal.addEventListener('abort', end);
    // An engine that sleeps takes no CPU time, and other sites wait for their turn.
    const timer = setTimeout(end, this.#deadline - now());
    let keptBytes = 0;
    try {
      this.signal.throwIfAborted();
      const before = scratch.memoryBytes;
      this.#count(before);
      await scratch.step('prepare', ...this.#parts);
      await use?.(scratch);
      const snapshot = await scratch.save();
      // What it adds counts against each request's limit.
      const added = Math.max(scratch.memoryBytes - before, 0);
      if (added > (scratch.account.limit - before) / 4) {
        snapshot.dispose();
        throw new RangeError('its code would take too much of memoryMb');
      }
      keptBytes = added;
      return snapshot;
    } finally {
      clearTimeout(timer);
      this.signal.removeEventListener('abort', end);
      this.#cpuMs += scratch.engine.cpuMs;
      this.listener.onCpu(scratch.engine.cpuMs);
      end();
      this.#count(keptBytes);
    }
  }

  #count(bytes: number): void {
    if (!this.signal.aborted) this.onMemory(bytes);
  }
}

/** `onMemory` is told what it takes while it runs, and last what it has added to the snapshot. */
export function warmUp(
  wanted: boolean | readonly string[],
  listener: WarmUpListener,
  onMemory: (bytes: number) => void,
): WarmUp | undefined {
  if (wanted === false) return undefined;
  const paths = wanted === true ? undefined : wanted;
  return (origin, signal) =>
    oneAtATime.hold(() => new Attempts(origin, signal, listener, onMemory, paths).run());
}
