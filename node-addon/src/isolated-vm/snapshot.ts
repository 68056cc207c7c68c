// isolated-vm's snapshots. Programs store their bytes, and use one under any memory limit, and a
// domain's snapshot allows neither. So the bytes hold only the scripts. Where the backend can clone,
// the scripts run once for each memory limit, and isolates are clones of the one that ran them.
import { types } from 'node:util';
import { canClone, resolveIsolation } from '../addon/isolation';
import type { SnapshotHandle } from '../channel/binding';
import { freeSnapshot } from '../channel/engine';
import { scriptsOf } from '../protocol/isolated-vm/resource';
import type { Handle, Serialized, Transferable } from '../protocol/isolated-vm/transferable';
import { defaultIsolation } from '../tenant/options';
import { Guest, type GuestOptions } from './guest';
import { HOST } from './host-realm';
import { SCRIPTS_TIMEOUT_MS } from './isolate-target';

const MAGIC = 'donky snapshot 1\n';
/** How many memory limits a snapshot is kept ready for. */
const MAX_SAVED = 4;

/** A saved domain is in no guest's account, so a guest's isolates run the scripts each time. */
const clones = ({ maker }: GuestOptions): boolean =>
  !maker && canClone(resolveIsolation(defaultIsolation()));

class Recipe {
  /** By memory limit. The oldest is first. */
  readonly #saved = new Map<number, SnapshotHandle>();
  readonly #scripts: object[] = [];
  readonly #parts: Transferable[];

  /** It checks what `scriptsOf` gave, which may be anything if that ran in a guest. */
  constructor([warmUp, ...parts]: Transferable[]) {
    for (let i = 0; i < parts.length; i += 4) {
      const [code, filename, lineOffset, columnOffset] = parts.slice(i, i + 4);
      this.#scripts.push({
        code,
        filename,
        lineOffset: Number(lineOffset),
        columnOffset: Number(columnOffset),
      });
    }
    this.#parts = scriptsOf(this.#scripts, warmUp);
  }

  static parse(bytes: ArrayBuffer): Recipe {
    try {
      const text = Buffer.from(bytes).toString();
      if (text.startsWith(MAGIC)) {
        const { scripts, warmUp } = JSON.parse(text.slice(MAGIC.length)) as Record<string, unknown>;
        return new Recipe(scriptsOf(scripts, warmUp));
      }
    } catch {
      // It has been cut short, or changed.
    }
    throw new TypeError("`snapshot` is damaged, or is not from Donky's `createSnapshot`");
  }

  toBytes(): ArrayBuffer {
    const text = MAGIC + JSON.stringify({ scripts: this.#scripts, warmUp: this.#parts[0] });
    return new TextEncoder().encode(text).buffer;
  }

  /** Throws what the scripts or the warm-up throw. */
  check(memoryLimit: number, options: GuestOptions): void {
    if (clones(options)) this.#savedFor(memoryLimit);
    else this.#run(memoryLimit, options, true).link.dispose();
  }

  /** Each context that the guest makes has what the scripts define. */
  start(memoryLimit: number, options: GuestOptions): Guest {
    return clones(options)
      ? new Guest(memoryLimit, options, this.#savedFor(memoryLimit))
      : this.#run(memoryLimit, options, false);
  }

  #savedFor(memoryLimit: number): SnapshotHandle {
    let handle = this.#saved.get(memoryLimit);
    if (handle) return handle;
    const { link } = this.#run(memoryLimit, {}, true);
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

  #run(memoryLimit: number, options: GuestOptions, warmsUp: boolean): Guest {
    // The host's thread would wait for them.
    if (options.maker?.blocking === false) {
      throw new Error("In an asynchronous call, an isolate cannot run a snapshot's scripts");
    }
    const guest = new Guest(memoryLimit, options);
    try {
      const args = warmsUp ? this.#parts : this.#parts.with(0, undefined);
      const timeout = Math.min(options.timeout ?? Infinity, SCRIPTS_TIMEOUT_MS);
      HOST.resultOf(guest.sync({ name: 'preload', args, timeout }));
    } catch (error) {
      guest.link.dispose();
      throw error;
    }
    return guest;
  }
}

/** By the contents of the ExternalCopy, so each goes when that is released and collected. */
const recipes = new WeakMap<Serialized, Recipe>();

/** `parts` are from `scriptsOf`. It tries the scripts under each of the memory `limits`, until they fit. */
export function createSnapshot(
  parts: Transferable[],
  limits: number[],
  options: GuestOptions,
): Handle {
  const recipe = new Recipe(parts);
  for (const limit of limits) {
    try {
      recipe.check(limit, options);
      break;
    } catch (error) {
      const isFull = (error as { code?: unknown } | null)?.code === 'ERR_DONKY_MEMORY_LIMIT';
      if (!isFull || limit === limits.at(-1)) throw error;
    }
  }
  const serialized = HOST.copy(recipe.toBytes());
  recipes.set(serialized, recipe);
  return { kind: 'external', serialized };
}

export function startFrom(snapshot: Handle, memoryLimit: number, options: GuestOptions): Guest {
  const { serialized } = snapshot as { serialized: Serialized };
  let recipe = recipes.get(serialized);
  if (!recipe) {
    const bytes = HOST.deserialize(serialized);
    if (!types.isArrayBuffer(bytes)) {
      throw new TypeError('`snapshot` must be an ExternalCopy to ArrayBuffer');
    }
    recipes.set(serialized, (recipe = Recipe.parse(bytes)));
  }
  return recipe.start(memoryLimit, options);
}
