// What an Isolate's handle leads to, for the host and for any guest that holds it.
import { STATISTICS } from '../protocol/isolated-vm/isolate';
import { Transfer } from '../protocol/isolated-vm/options';
import { expect } from '../protocol/isolated-vm/peer';
import {
  type Completion,
  type Operation,
  type Target,
  type Transferable,
  isPrimitive,
} from '../protocol/isolated-vm/transferable';
import { INTERRUPTED } from './failures';
import { GuestTarget, type Home } from './guest-target';
import { HOST } from './host-realm';

/** isolated-vm would hang for ever. */
export const SCRIPTS_TIMEOUT_MS = 60_000;

export const NO_INSPECTOR = {
  thrown: { name: 'Error', message: 'Inspector is not enabled for this isolate' },
};

const MADE: Partial<Record<string, string>> = {
  createContext: 'context',
  compileScript: 'script',
  compileModule: 'module',
};

const isDisposal = (completion: Completion): boolean =>
  'thrown' in completion &&
  !isPrimitive(completion.thrown) &&
  completion.thrown.message === INTERRUPTED.message;

const nanoseconds = (ms: number): bigint => BigInt(Math.round(ms * 1e6));

export class IsolateTarget implements Target {
  readonly type = 'object';
  /** For the guest's `import()`. */
  importer: Transferable;
  /** Then making a context runs the snapshot's scripts. */
  hasSnapshot = false;
  hasInspector = false;

  constructor(readonly home: Home) {}

  sync(operation: Operation): Completion {
    const { name } = operation;
    if (name !== 'statistics' && !MADE[name]) return HOST.attempt(() => this.#state(name));
    if (this.#lacksInspector(operation)) return NO_INSPECTOR;
    return this.#check(name, this.home.sync(this.#complete(operation), 0));
  }

  async async(operation: Operation): Promise<Completion> {
    const { name } = operation;
    if (name !== 'statistics' && !MADE[name]) return this.sync(operation);
    if (this.#lacksInspector(operation)) return NO_INSPECTOR;
    const { home } = this;
    const completion = await home.async(this.#complete(operation), 0);
    if (name === 'createContext' && isDisposal(completion)) {
      // In isolated-vm `dispose` interrupts only scripts, so the context is made, and is of no use.
      return { value: { kind: 'context', target: new GuestTarget(home, 0, 'object'), facts: [] } };
    }
    return this.#check(name, completion);
  }

  deref(): never {
    throw new TypeError('Cannot dereference this from current isolate');
  }

  retain(): void {
    // Its holders keep it alive.
  }

  release(): void {
    // As above.
  }

  #state(name: string): Transferable {
    const { link, held } = this.home;
    if (name === 'isDisposed') return !link.alive;
    if (!link.alive) throw new Error(`Isolate is ${name === 'dispose' ? 'already ' : ''}disposed`);
    if (name === 'cpuTime') return nanoseconds(link.family.cpuMs);
    if (name === 'wallTime') return nanoseconds(link.wallMs);
    if (name === 'referenceCount') return held.count;
    link.dispose();
    return undefined;
  }

  #lacksInspector({ name, args }: Operation): boolean {
    return name === 'createContext' && args[0] === true && !this.hasInspector;
  }

  #complete(operation: Operation): Operation {
    const { name, args, timeout = Infinity } = operation;
    if (name === 'statistics') return { name, args: [true], timeout: operation.timeout };
    if (name !== 'createContext') return operation;
    return {
      name,
      args: [args[0] === true, this.importer ?? null],
      timeout: this.hasSnapshot ? Math.min(timeout, SCRIPTS_TIMEOUT_MS) : operation.timeout,
    };
  }

  /** The guest may have answered with anything, such as a context of another isolate's. */
  #check(name: string, completion: Completion): Completion {
    if ('thrown' in completion) return completion;
    const { value } = completion;
    return HOST.attempt(() => {
      if (name === 'statistics') {
        expect(typeof value === 'string');
        const numbers = value.split(',', STATISTICS.length);
        const entries = STATISTICS.map((key, i) => [key, Number(numbers[i]) || 0]);
        return HOST.pack(Object.fromEntries(entries), Transfer.copy);
      }
      expect(!isPrimitive(value) && 'facts' in value && value.kind === MADE[name]);
      expect(value.target.home === this.home);
      return value;
    });
  }
}
