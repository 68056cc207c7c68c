// A tenant's folder as it was read, and whether it has changed since.
import { type Stats, lstatSync, statSync } from 'node:fs';
import type { Peers } from '../http/services';
import { Folder } from '../modules/folder';
import { stockResolver } from '../modules/npm-resolver';
import { ReadAhead } from '../modules/read-ahead';
import { Recording } from '../modules/recording';
import type { StockResolver } from '../modules/source';
import { CONFIG_FILE, type SiteConfig, readConfig, readJson } from './config';
import type { KeptVersions } from './kept-versions';

const INDEXES = ['js', 'ts', 'mjs', 'mts', 'cjs', 'cts', 'jsx', 'tsx'].map(
  (extension) => `index.${extension}`,
);
const MANIFEST = 'package.json';
const ENTRY_FILES = [...INDEXES, MANIFEST];
/** A folder that lacks one of these may load, and yet be wrong. */
const SETTINGS = [CONFIG_FILE, MANIFEST];
const MAX_WATCHED = 4096;
/** Most versions have fewer, and are compared in one step. */
const FILES_IN_A_STEP = 32;
/** What the host keeps for a site and a version, beside its modules. */
const VERSION_BYTES = 8192;
/** For each byte of donky.json: its values, and the copies that bindings and `process.env` make. */
const SETTINGS_BYTES = 4;
const MISSING = '';

export interface Source {
  config: Required<SiteConfig>;
  /** A specifier. */
  entry: string;
  modules: StockResolver;
  /** Set if it may call other sites. */
  peers?: Peers;
}

function statsOf(path: string, read = statSync): Stats | undefined {
  try {
    return read(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** A link counts wherever it leads, or a site's status would tell which of the host's files exist. */
export const isSite = (path: string): boolean =>
  ENTRY_FILES.some((name) => statsOf(`${path}/${name}`, lstatSync));

export const stampOf = (stats: Stats | undefined): string =>
  stats ? [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join() : MISSING;

export class Version {
  /** When the newest of its files was written, by `Date.now()`. */
  writtenAt = 0;
  readonly #stamps = new Map<string, string>();
  readonly #readAhead = new ReadAhead();
  #ownBytes = VERSION_BYTES;
  #config: SiteConfig | undefined;
  #entry: string | undefined;
  #resolver: StockResolver | undefined;
  #recording: Recording | undefined;

  constructor(
    private readonly path: string,
    private readonly kept: KeptVersions,
  ) {
    for (const name of SETTINGS) this.#watch(name);
    // The first index that there is hides the others.
    for (const name of INDEXES) if (this.#watch(name)) break;
  }

  /** Whether it can be loaded again without its files. */
  get restorable(): boolean {
    return this.#recording?.whole === true;
  }

  set outdated(outdated: boolean) {
    if (this.#recording) this.#recording.outdated = outdated;
  }

  /** Throws if the folder is not a valid tenant. What `modules` loads is watched and kept. */
  read(defaults: Partial<SiteConfig> | undefined): Source {
    const folder = new Folder(this.path);
    const config = (this.#config = readConfig(folder, defaults));
    const entry = (this.#entry = entryOf(folder));
    this.#ownBytes += SETTINGS_BYTES * (folder.stat(CONFIG_FILE)?.stats.size ?? 0);
    this.#resolver = stockResolver(folder, config.nodeCompat ? undefined : []);
    this.#recording = new Recording(this.#resolver, (config.memoryMb * 2 ** 20) / 2, {
      onRead: this.#watch.bind(this),
      onKeep: this.#count.bind(this),
      onText: this.#readAhead.scan.bind(this.#readAhead),
    });
    this.#count();
    return { config, entry, modules: this.#recording.modules };
  }

  /** For when its entry has been loaded for the first time. */
  finishLoading(): void {
    const recording = this.#recording;
    if (!recording) return;
    recording.finishLoading();
    void this.#readAhead.run(recording.modules, () => recording.whole && !recording.outdated);
  }

  /** Frees the modules that it has kept. */
  discard(): void {
    this.#recording?.discard();
    this.kept.delete(this);
  }

  /** Returns whether the folder differs. It yields between short steps, of which most versions take one. */
  *compare(): Generator<undefined, boolean> {
    let count = 0;
    for (const [name, stamp] of this.#stamps) {
      if (++count % FILES_IN_A_STEP === 0) yield;
      if (stampOf(statsOf(`${this.path}/${name}`)) !== stamp) return true;
    }
    return false;
  }

  /** For one that has failed to load: whether the module that it last missed has come. */
  missHasCome(): boolean {
    const miss = this.#recording?.lastMiss;
    try {
      return miss !== undefined && this.#resolver?.resolve(...miss) !== undefined;
    } catch {
      return false;
    }
  }

  /** Whether the folder has lost a file of settings that this version had. */
  lacksSettings(): boolean {
    return SETTINGS.some(
      (name) => this.#stamps.get(name) !== MISSING && !statsOf(`${this.path}/${name}`),
    );
  }

  /** Whether it lacks an entry, or a right that `older` has. Undefined until its settings are read. */
  withdrawsFrom(older: Version): boolean | undefined {
    const [had, has] = [older.#config, this.#config];
    if (!had || !has) return undefined;
    const origins = new Set(has.allowedOrigins);
    return (
      this.#entry === undefined ||
      this.#recording?.lastMiss?.[1] === '' ||
      had.allowedOrigins.some((origin) => !origins.has(origin)) ||
      Object.keys(had.env).some((key) => !Object.hasOwn(has.env, key)) ||
      Object.entries(had.services).some(([key, name]) => has.services[key] !== name)
    );
  }

  #count(): void {
    this.kept.set(this, this.#ownBytes + (this.#recording?.bytes ?? 0));
  }

  /** Returns whether it has found a new file. */
  #watch(name: string): boolean {
    if (this.#stamps.has(name) || this.#stamps.size >= MAX_WATCHED) return false;
    const stats = statsOf(`${this.path}/${name}`);
    this.#stamps.set(name, stampOf(stats));
    this.writtenAt = Math.max(this.writtenAt, stats?.ctimeMs ?? 0);
    return stats !== undefined;
  }
}

function entryOf(folder: Folder): string {
  const { name, exports, module, main } = readJson(folder, MANIFEST) ?? {};
  if (exports && typeof name === 'string') return name;
  const named = [exports, module, main].find((path) => typeof path === 'string');
  const index = INDEXES.find((file) => folder.stat(file));
  // `npm init` names index.js, whatever there is.
  const entry = named === undefined || named === 'index.js' ? index : named;
  if (entry !== undefined) return `./${entry}`;
  throw new Error('There is no index.js or index.ts, and package.json names no other entry');
}
