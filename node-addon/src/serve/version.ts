// A tenant's folder as it was read, and whether it has changed since.
import { type BigIntStats, existsSync, lstatSync, statSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Folder } from '../modules/folder';
import { npmResolver } from '../modules/npm-resolver';
import type { ModuleResolver } from '../modules/source';
import { CONFIG_FILE, type SiteConfig, readConfig, readJson } from './config';

const INDEXES = ['js', 'ts', 'mjs', 'mts', 'cjs', 'cts', 'jsx', 'tsx'].map(
  (extension) => `index.${extension}`,
);
const ENTRY_FILES = [...INDEXES, 'package.json'];
const MAX_WATCHED = 4096;

/** A link counts wherever it leads, or a site's status would tell which of the host's files exist. */
export function isSite(path: string): boolean {
  try {
    return ENTRY_FILES.some((name) => lstatSync(join(path, name), { throwIfNoEntry: false }));
  } catch {
    return false;
  }
}

function stampOf(stats: BigIntStats | undefined): string {
  return stats ? [stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs].join() : '';
}

export class Version {
  readonly #path: string;
  readonly #stamps = new Map<string, string>();

  constructor(path: string) {
    this.#path = path;
    for (const name of [CONFIG_FILE, ...ENTRY_FILES]) this.#watch(name);
  }

  /** Throws if the folder is not a valid tenant. What `modules` loads is watched too. */
  read(defaults: Partial<SiteConfig> | undefined): Source {
    const folder = new Folder(this.#path);
    const config = readConfig(folder, defaults);
    const resolver = npmResolver(this.#path, { nodeBuilds: config.nodeCompat ? undefined : [] });
    const modules: ModuleResolver = {
      ...resolver,
      load: (name) => {
        this.#watch(name);
        return resolver.load(name);
      },
    };
    return { config, entry: entryOf(folder), modules };
  }

  /** One file at a time, so that a large tenant does not fill Node's pool of threads. */
  async changed(): Promise<boolean> {
    // Most of the entry files are missing, and one listing is cheaper than an error for each.
    const listed = await readdir(this.#path).catch(() => undefined);
    for (const [name, stamp] of this.#stamps) {
      if (stamp === '' && listed?.includes(name) === false) continue;
      const stats = await stat(join(this.#path, name), { bigint: true }).catch(() => undefined);
      if (stampOf(stats) !== stamp) return true;
    }
    return false;
  }

  #watch(name: string): void {
    const path = join(this.#path, name);
    if (this.#stamps.has(name) || this.#stamps.size >= MAX_WATCHED) return;
    this.#stamps.set(name, existsSync(path) ? stampOf(statSync(path, { bigint: true })) : '');
  }
}

export interface Source {
  config: Required<SiteConfig>;
  /** A specifier. */
  entry: string;
  modules: ModuleResolver;
}

function entryOf(folder: Folder): string {
  const { name, exports, module, main } = readJson(folder, 'package.json') ?? {};
  if (exports && typeof name === 'string') return name;
  const named = [exports, module, main].find((path) => typeof path === 'string');
  const index = INDEXES.find((file) => folder.stat(file));
  // `npm init` names index.js, whatever there is.
  const entry = named === undefined || named === 'index.js' ? index : named;
  if (entry !== undefined) return `./${entry}`;
  throw new Error('There is no index.js or index.ts, and package.json names no other entry');
}
