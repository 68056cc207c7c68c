// isolated-vm's snapshots. Programs store their bytes, and use one under any memory limit, and a
// domain's snapshot allows neither. So the bytes hold only the scripts. Where the backend can clone,
// the scripts run once for each memory limit, and isolates are clones of the one that ran them.
import { types } from 'node:util';
import { canClone, resolveIsolation } from '../addon/isolation';
import type { SnapshotHandle } from '../channel/binding';
import { freeSnapshot } from '../channel/engine';
import { type Serialized, handleOf } from '../protocol/isolated-vm/transferable';
import { defaultIsolation } from '../tenant/options';
import { Guest } from './guest';
import { ExternalCopy, HOST } from './host-realm';
import { type ScriptOrigin, sourceOf } from './resource';

export interface SnapshotScriptInfo extends ScriptOrigin {
  code: string;
}

type Options = ConstructorParameters<typeof Guest>[1];

const MAGIC = 'donky snapshot 1\n';
/** isolated-vm would hang for ever. */
export const SCRIPTS_TIMEOUT_MS = 60_000;
/** How many memory limits a snapshot is kept ready for. */
const MAX_SAVED = 4;

class Recipe {
  /** By memory limit. The oldest is first. */
  readonly #saved = new Map<number, SnapshotHandle>();
  readonly #scripts: ReturnType<typeof sourceOf>[];
  readonly #warmUp: string | undefined;

  /** It checks both, which may be anything. */
  constructor(scripts: unknown, warmUp: unknown) {
    if (!Array.isArray(scripts)) throw new TypeError('`scripts` must be an array');
    if (warmUp !== undefined && typeof warmUp !== 'string') {
      throw new TypeError('The warm-up script must be a string');
    }
    this.#warmUp = warmUp;
    this.#scripts = Array.from(scripts as (Partial<SnapshotScriptInfo> | undefined)[], (script) => {
      const code = script?.code;
      if (typeof code !== 'string') throw new TypeError('`code` property is required');
      return sourceOf(code, script);
    });
  }

  static parse(bytes: ArrayBuffer): Recipe {
    try {
      const text = Buffer.from(bytes).toString();
      if (text.startsWith(MAGIC)) {
        const { scripts, warmUp } = JSON.parse(text.slice(MAGIC.length)) as Record<string, unknown>;
        return new Recipe(scripts, warmUp);
      }
    } catch {
      // It has been cut short, or changed.
    }
    throw new TypeError("`snapshot` is damaged, or is not from Donky's `createSnapshot`");
  }

  toBytes(): ArrayBuffer {
    const scripts = this.#scripts.map(([code, filename, lineOffset, columnOffset]) => {
      return { code, filename, lineOffset, columnOffset };
    });
    const text = MAGIC + JSON.stringify({ scripts, warmUp: this.#warmUp });
    return new TextEncoder().encode(text).buffer;
  }

  /** Throws what the scripts or the warm-up throw. */
  check(memoryLimit: number): void {
    if (this.#clones) this.#savedFor(memoryLimit);
    else this.#run(memoryLimit, {}, this.#warmUp).link.dispose();
  }

  /** Each context that the guest makes has what the scripts define. */
  start(memoryLimit: number, options: Options): Guest {
    return this.#clones
      ? new Guest(memoryLimit, options, this.#savedFor(memoryLimit))
      : this.#run(memoryLimit, options, undefined);
  }

  get #clones(): boolean {
    return canClone(resolveIsolation(defaultIsolation()));
  }

  #savedFor(memoryLimit: number): SnapshotHandle {
    let handle = this.#saved.get(memoryLimit);
    if (handle) return handle;
    const { link } = this.#run(memoryLimit, {}, this.#warmUp);
    try {
      handle = link.snapshot();
    } finally {
      link.dispose();
    }
    for (const [limit, oldest] of this.#saved) {
      if (this.#saved.size < MAX_SAVED) break;
      this.#saved.delete(limit);
      freeSnapshot(oldest);
    }
    this.#saved.set(memoryLimit, handle);
    return handle;
  }

  #run(memoryLimit: number, options: Options, warmUp: string | undefined): Guest {
    const guest = new Guest(memoryLimit, options);
    try {
      const args = [warmUp, ...this.#scripts.flat()];
      HOST.resultOf(guest.sync({ name: 'preload', args, timeout: SCRIPTS_TIMEOUT_MS }));
    } catch (error) {
      guest.link.dispose();
      throw error;
    }
    return guest;
  }
}

/** By the contents of the ExternalCopy, so each goes when that is released and collected. */
const recipes = new WeakMap<Serialized, Recipe>();

const contentsOf = (copy: ExternalCopy): Serialized =>
  (handleOf(copy) as { serialized: Serialized }).serialized;

/** @internal It tries the scripts under the `usual` memory limit, and if need be under the `most`. */
export function createSnapshot(
  scripts: unknown,
  warmUp: unknown,
  limits: { usual: number; most: number },
): ExternalCopy<ArrayBuffer> {
  const recipe = new Recipe(scripts, warmUp ?? undefined);
  try {
    recipe.check(limits.usual);
  } catch (error) {
    if ((error as { code?: unknown } | null)?.code !== 'ERR_DONKY_MEMORY_LIMIT') throw error;
    recipe.check(limits.most);
  }
  const copy = new ExternalCopy(recipe.toBytes());
  recipes.set(contentsOf(copy), recipe);
  return copy;
}

/** @internal */
export function startFrom(snapshot: unknown, memoryLimit: number, options: Options): Guest {
  const wrong = '`snapshot` must be an ExternalCopy to ArrayBuffer';
  if (!(snapshot instanceof ExternalCopy)) throw new TypeError(wrong);
  const contents = contentsOf(snapshot);
  let recipe = recipes.get(contents);
  if (!recipe) {
    const bytes: unknown = snapshot.copy();
    if (!types.isArrayBuffer(bytes)) throw new TypeError(wrong);
    recipes.set(contents, (recipe = Recipe.parse(bytes)));
  }
  return recipe.start(memoryLimit, options);
}
