// The names in the server's folder. A client chooses the names that are looked up, so a look-up goes to
// a list that is kept in memory, and a miss leaves no trace.
import { type FSWatcher, readdirSync, watch } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { now } from '../base/clock';
import { isSite } from './version';

/** A folder's own name, and not a hidden one. */
const SITE_NAME = /^(?!node_modules$)[^.\\][^\\]*$/;
/** Two changes can have the same time, so a folder is listed for this long after each. */
const RELIST_MS = 2000;

export class Listing {
  /** What the folder held at its last listing, and what has changed since that listing began. */
  #listed: Set<string>;
  readonly #changed = new Set<string>();
  /** Those that are not looked at again until the next refresh. */
  readonly #notSites = new Set<string>();
  #stamp = '';
  #stampedAt = 0;
  #refreshing = false;
  readonly #watcher: FSWatcher | undefined;

  /** `onChange` is told of a name that has come or gone, where the file system gives notice. */
  constructor(
    private readonly root: string,
    onChange: (name: string) => void,
  ) {
    this.#listed = new Set(readdirSync(root));
    try {
      this.#watcher = watch(root, { persistent: false }, (_, name) => {
        if (name === null) return;
        for (const names of [this.#listed, this.#changed]) names.add(name);
        this.#notSites.delete(name);
        onChange(name);
      }).on('error', () => undefined);
    } catch {
      // The kernel has no watch left. As on a network's file system, a refresh sees new folders.
    }
  }

  hasSite(name: string): boolean {
    if (!this.#listed.has(name) || this.#notSites.has(name)) return false;
    if (SITE_NAME.test(name) && isSite(join(this.root, name))) return true;
    this.#notSites.add(name);
    return false;
  }

  names(): string[] {
    return [...this.#listed].filter(
      (name) => SITE_NAME.test(name) && isSite(join(this.root, name)),
    );
  }

  /** It lists the folder only if that has changed. */
  refresh(): void {
    this.#notSites.clear();
    if (this.#refreshing) return;
    this.#refreshing = true;
    void this.#list().finally(() => (this.#refreshing = false));
  }

  close(): void {
    this.#watcher?.close();
  }

  async #list(): Promise<void> {
    const stats = await stat(this.root).catch(() => undefined);
    const stamp = [stats?.dev, stats?.ino, stats?.size, stats?.mtimeMs, stats?.ctimeMs].join();
    if (stamp !== this.#stamp) [this.#stamp, this.#stampedAt] = [stamp, now()];
    else if (now() > this.#stampedAt + RELIST_MS) return;
    this.#changed.clear();
    try {
      this.#listed = new Set([...(await readdir(this.root)), ...this.#changed]);
    } catch {
      // The last list stands, and the next refresh tries again.
      this.#stamp = '';
    }
  }
}
