// Namespaces of keys in Redis, and the turns that they take on its connections. Large values have a
// connection of their own, so that one site's do not hold up another's small ones.
import { readFileSync } from 'node:fs';
import { Connection } from './connection.mjs';
import { Namespace } from './namespace.mjs';

const SCRIPT = readFileSync(new URL('store.lua', import.meta.url), 'utf8');

/** Runs at most `places` tasks at once, in order of arrival. */
class Lane {
  #free;
  /** @type {Set<(value: unknown) => void>} */
  #waiting = new Set();

  /** @param {number} places */
  constructor(places) {
    this.#free = places;
  }

  /** @template T @param {() => Promise<T>} task */
  async run(task) {
    if (this.#free-- <= 0) await new Promise((resolve) => this.#waiting.add(resolve));
    try {
      return await task();
    } finally {
      this.#free++;
      const [next] = this.#waiting;
      if (next && this.#waiting.delete(next)) next(undefined);
    }
  }
}

export class Store {
  #small;
  #large;
  #largeLane = new Lane(4);
  /** @type {Map<string, Namespace>} */
  #namespaces = new Map();

  /** @param {string} url */
  constructor(url) {
    this.#small = new Connection(url, 3000);
    this.#large = new Connection(url, 10_000);
  }

  /** Settles once Redis has been reached, or has been found to be down. */
  async attempted() {
    await Promise.all([this.#small.attempted(), this.#large.attempted()]);
  }

  /** It is the same for every load of a site, so a restart earns no further turns. @param {string} name */
  namespace(name) {
    const namespace = this.#namespaces.get(name) ?? new Namespace(this.#runnerFor(name));
    this.#namespaces.set(name, namespace);
    return namespace;
  }

  /** Gives true to one of all who ask for `name` within `seconds`. @param {string} name @param {number} seconds */
  async claim(name, seconds) {
    const command = ['SET', `donky:claim:${name}`, '', 'NX', 'EX', String(seconds)];
    return (await this.#small.send(command)) !== null;
  }

  close() {
    this.#small.close();
    this.#large.close();
  }

  /** @param {string} name @returns {import('./namespace.mjs').Run} */
  #runnerFor(name) {
    // No two names are escaped alike, and none keeps a brace, so no key can lead to another's root.
    const escaped = name.replace(/[^\w.-]/g, (unit) => `%${unit.charCodeAt(0).toString(16)};`);
    const start = ['EVAL', SCRIPT, '1', `donky:kv:{${escaped}}`];
    const [smallLane, largeLane] = [new Lane(16), new Lane(1)];
    return (large, ...args) =>
      large
        ? largeLane.run(() => this.#largeLane.run(() => this.#large.send([...start, ...args])))
        : smallLane.run(() => this.#small.send([...start, ...args]));
  }
}
