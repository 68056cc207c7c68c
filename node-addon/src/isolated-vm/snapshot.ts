// isolated-vm's snapshots. Programs store their bytes, and use one under any memory limit, and a
// domain's snapshot allows neither. So the bytes hold only the scripts. Where the backend can clone,
// the scripts run once for each memory limit, and isolates are clones of the one that ran them.
import { types } from 'node:util';
import { canClone, resolveIsolation } from '../addon/isolation';
import type { SnapshotHandle } from '../channel/binding';
import { freeSnapshot } from '../channel/engine';
import { scriptsOf } from '../protocol/isolated-vm/resource';
import type { Handle, Serialized, Transferable } from '../protocol/isolated-vm/transferable';
import { atOnce } from '../protocol/linker';
import { defaultIsolation } from '../tenant/options';
import { Guest, type GuestOptions } from './guest';
import { reading } from './host-copies';
import { HOST } from './host-realm';
import { SCRIPTS_TIMEOUT_MS } from './isolate-target';
import { Lease } from './lease';

const MAGIC = 'donky snapshot 1';
const MAX_SCRIPTS = 16_000;
/** The warm-up script, and the four parts of each source. */
const MAX_PARTS = 1 + 4 * MAX_SCRIPTS;
/** How many memory limits a snapshot is kept ready for. */
const MAX_SAVED = 4;

/** A saved domain is in no guest's account, so a guest's isolates run the scripts each time. */
const clones = ({ maker }: GuestOptions): boolean =>
  !maker && canClone(resolveIsolation(defaultIsolation()));

/** The host's thread waits while the scripts are read and run. */
function checkMaker({ maker }: GuestOptions): void {
  if (maker?.blocking === false) {
    throw new Error("In an asynchronous call, an isolate cannot run a snapshot's scripts");
  }
}

class Recipe {
  /** By memory limit. The oldest is first. */
  readonly #saved = new Map<number, SnapshotHandle>();
  readonly #parts: Transferable[];

  /** It checks what `scriptsOf` gave, which may be anything if that ran in a guest. */
  constructor([warmUp, ...parts]: unknown[]) {
    if (parts.length >= MAX_PARTS) {
      throw new TypeError(`A snapshot can have ${String(MAX_SCRIPTS)} scripts`);
    }
    const scripts = [];
    for (let i = 0; i < parts.length; i += 4) {
      const [code, filename, line, column] = parts.slice(i, i + 4);
      scripts.push({ code, filename, lineOffset: Number(line), columnOffset: Number(column) });
    }
    this.#parts = scriptsOf(scripts, warmUp);
  }

  /** A guest may have written `bytes`, and JSON's objects take many times the memory of their text. */
  static parse(bytes: ArrayBuffer): Recipe {
    try {
      const [magic, ...lines] = Buffer.from(bytes)
        .toString()
        .split('\n', MAX_PARTS + 3);
      const isWhole = magic === MAGIC && lines.pop() === 'end' && lines.length % 4 === 1;
      if (isWhole && lines.every((line) => /^["\dn-]/.test(line))) {
        return new Recipe(lines.map((line) => JSON.parse(line) as unknown));
      }
    } catch {
      // It has been changed.
    }
    throw new TypeError("`snapshot` is damaged, or is not from Donky's `createSnapshot`");
  }

  /** Each part is a line of JSON. */
  toBytes(): ArrayBuffer {
    const lines = this.#parts.map((part) => JSON.stringify(part ?? null));
    return new TextEncoder().encode([MAGIC, ...lines, 'end'].join('\n')).buffer;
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
  checkMaker(options);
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
  checkMaker(options);
  const { serialized } = snapshot as { serialized: Serialized };
  let recipe = recipes.get(serialized);
  if (!recipe) {
    const lease = options.maker && new Lease(options.maker.account);
    // A guest's copy of anything else could take far more memory than it has.
    const bytes =
      serialized.nested.every(({ kind }) => kind === 'buffer') &&
      atOnce(reading(serialized, (handle) => HOST.unpack(handle), lease));
    if (!types.isArrayBuffer(bytes)) {
      throw new TypeError('`snapshot` must be an ExternalCopy to ArrayBuffer');
    }
    recipes.set(serialized, (recipe = Recipe.parse(bytes)));
  }
  return recipe.start(memoryLimit, options);
}
