// One tenant of the soak, with a model of what it should hold, and random numbers of its own. So its
// operations depend on the seed alone, however those of other tenants fall between them.
import { setImmediate } from 'node:timers/promises';
import { Tenant } from '../../../dist/index.js';
import { ARMED } from '../../../exploit-sim/index.js';
import { PATIENT } from '../support.mjs';

export const LIBRARY = `var total = 0;
  const add = (n) => [id, (total += n)], echo = (value) => value;
  const addLater = async (n) => add(await later(n));`;

const modules = {
  load: (name) =>
    ({
      leaf: 'export const twice = (n) => 2 * n',
      main: 'import { twice } from "leaf"; let sum = 0; export const next = (n) => (sum += twice(n))',
    })[name],
};

export class Subject {
  /** What the script's variables should be, now and at the checkpoint. */
  state = { total: 0, sum: 0 };
  saved;
  /** What the host has been given and no operation has checked yet. */
  lines = [];
  reports = [];
  /** The names of its operations so far, for the message of a failure. */
  history = [];
  /** What the script's `signal()` calls. */
  onSignal = () => {};
  #random;

  constructor(id, seed, isolation) {
    this.id = id;
    this.isolation = isolation;
    /** Only the armed engine lets a script crash. */
    this.armed = id % 3 === 0;
    this.#random = Math.imul(seed, 0x9e3779b1) ^ Math.imul(id + 1, 0x85ebca6b) || 1;
    this.replace();
  }

  /** A whole number from 0 to `limit - 1`, by xorshift. */
  below(limit) {
    this.#random ^= this.#random << 13;
    this.#random ^= this.#random >>> 17;
    this.#random ^= this.#random << 5;
    return Math.floor(((this.#random >>> 0) / 2 ** 32) * limit);
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  /** Calls the tenant's method or its `Sync` form, at random. */
  async either(method, ...args) {
    return this.tenant[this.pick([method, `${method}Sync`])](...args);
  }

  /** What `add(n)` should return. */
  added(n) {
    return [this.id, (this.state.total += n)];
  }

  /** Settles when the script next calls `signal()`. */
  signalled() {
    return new Promise((resolve) => (this.onSignal = resolve));
  }

  replace() {
    this.tenant = new Tenant({
      isolation: this.isolation,
      ...(this.armed && ARMED),
      timeoutMs: PATIENT,
      graceMs: 30_000,
      memoryMb: this.pick([24, 24, 64]),
      modules,
      console: { log: (line) => this.lines.push(line) },
      onUnhandledRejection: (reason) => this.reports.push(reason),
      globals: {
        id: this.id,
        now: (value) => value,
        later: (value) => setImmediate(value),
        never: () => new Promise(() => {}),
        refuse: (message) => Promise.reject(new RangeError(message)),
        reenter: (n) => this.tenant.callSync('add', [n]),
        signal: () => this.onSignal(),
      },
    });
    this.saved = undefined;
    this.restart();
  }

  /** For a tenant that is new, or has been reset. */
  restart() {
    this.state = { total: 0, sum: 0, ...this.saved };
    if (!this.saved) this.tenant.evalSync(LIBRARY);
  }
}
