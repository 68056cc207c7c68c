// A folder, as the whole of a file system. Paths in it start with '/', and no link leads out of it.
//
// A tenant may have written the folder, and it chooses the paths. One realpath() through nested links
// can make 30,000 system calls, so links are followed here, and each step is paid for from a Budget.
import fs from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { PIECE_LENGTH, withoutMark } from './source';

const MAX_FILE_SIZE = 64 * 2 ** 20;
const MAX_STEPS = 16_000;
export const MAX_REQUEST_LENGTH = 1024;
export const OVER_BUDGET = 'a path, a chain of links or a package.json on the way is too large';

interface Found {
  /** The path with its links resolved. */
  real: string;
  stats: fs.Stats;
}

const stampOf = ({ ino, size, mtimeMs }: fs.Stats): string => [ino, size, mtimeMs].join();

/** The work that one search may do. It is counted, not timed, so that every machine gives one answer. */
export class Budget {
  readonly #seen = new Map<string, Found | undefined>();
  /** The links that it has met, with where each leads. */
  readonly links = new Map<string, Found | undefined>();
  /** Each takes about a microsecond. */
  #steps = MAX_STEPS;

  /** For further work with what it has seen. */
  renewed(): this {
    this.#steps = MAX_STEPS;
    return this;
  }

  spend(steps: number): void {
    if ((this.#steps -= steps) < 0) throw new RangeError(OVER_BUDGET);
  }

  /** For a real folder of the host's, which it then finds with no walk from the top. */
  assume(folder: Found): void {
    this.#seen.set(folder.real, folder);
  }

  /** For a path of the host's. A missing name costs what any other does, so the cost tells nothing. */
  find(path: string): Found | undefined {
    if (this.#seen.has(path)) return this.#seen.get(path);
    this.spend(20 + path.length / 16);
    // A loop of links ends here.
    this.#seen.set(path, undefined);
    const parent = path === '/' ? undefined : this.find(dirname(path));
    if (path !== '/' && !parent?.stats.isDirectory()) return undefined;
    const folder = parent?.real ?? '/';
    const real = join(folder, basename(path));
    let stats, target;
    try {
      stats = fs.lstatSync(real, { throwIfNoEntry: false });
      target = stats?.isSymbolicLink() && fs.readlinkSync(real);
    } catch {
      return undefined;
    }
    if (target) this.spend(target.length / 4);
    // `..` is taken out first, or `../NAME/../here` would tell whether there is a folder NAME outside.
    const found = target ? this.find(resolve(folder, target)) : stats && { real, stats };
    this.#seen.set(path, found);
    if (target) this.links.set(real, found);
    return found;
  }
}

export class Folder {
  /** With no slash at its end. */
  readonly #root: string;
  /** No tenant can change it. Its `stats` say only that it is a folder. */
  readonly #parent: Found;
  readonly #isVisible: (path: string) => boolean;

  /** A path that `isVisible` refuses is as one that does not exist, and so is a link to it. */
  constructor(path: string, isVisible: (path: string) => boolean = () => true) {
    const stats = fs.statSync(path);
    if (!stats.isDirectory()) throw new TypeError(`${path} is not a folder`);
    this.#root = fs.realpathSync.native(path).replace(/\/$/, '');
    this.#parent = { real: dirname(this.#root || '/'), stats };
    this.#isVisible = isVisible;
  }

  /** Undefined if nothing in the folder has the path. */
  stat(path: string, budget = new Budget()): Found | undefined {
    budget.spend(5 + path.length / 16);
    if (!this.#isVisible((path = resolve('/', path)))) return undefined;
    budget.assume(this.#parent);
    const found = budget.find(this.#root + path);
    const real = found && this.#inner(found.real);
    return real ? { real, stats: found.stats } : undefined;
  }

  /** Whether a search has met a link of the folder's that it could not follow. It does not say why. */
  metBadLink({ links }: Budget): boolean {
    return [...links].some(([path, to]) => this.#inner(path) && !(to && this.#inner(to.real)));
  }

  /** Undefined unless it is a plain file. A `budget` pays for its size. */
  read(path: string, budget?: Budget): string | undefined {
    const file = this.stat(path, budget);
    if (!file?.stats.isFile()) return undefined;
    budget?.spend(100 + file.stats.size / 128);
    return withoutMark([...this.pieces(file.real)].join(''));
  }

  /** The text at a real path. No file stays open between pieces, and no error names the host's path. */
  *pieces(real: string, encoding: 'utf8' | 'base64' = 'utf8'): Generator<string> {
    const decoder = new StringDecoder(encoding);
    const refusal = (reason: string): Error => new Error(`Cannot read ${real.slice(1)}: ${reason}`);
    let first: fs.Stats | undefined;
    for (let position = 0; !first || position < first.size; position += PIECE_LENGTH) {
      let fd, text;
      try {
        fd = fs.openSync(this.#root + real, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
        const stats = fs.fstatSync(fd);
        const { size } = (first ??= stats);
        // Whoever can write to the folder may have put a link in the way since the search.
        const inside = this.#inner(fs.readlinkSync(`/proc/self/fd/${String(fd)}`));
        if (!inside || !stats.isFile() || stampOf(stats) !== stampOf(first)) {
          throw refusal('it changed while it was being read');
        }
        if (size > MAX_FILE_SIZE) throw refusal('it is larger than 64 MiB');
        const bytes = Buffer.allocUnsafe(Math.min(size - position, PIECE_LENGTH));
        const read = bytes.subarray(0, fs.readSync(fd, bytes, { position }));
        text = position + PIECE_LENGTH < size ? decoder.write(read) : decoder.end(read);
      } catch (error) {
        const { code } = error as NodeJS.ErrnoException;
        throw code === undefined ? error : refusal(code);
      } finally {
        if (fd !== undefined) fs.closeSync(fd);
      }
      yield text;
    }
  }

  /** The folder's name for a real path of the host's. */
  #inner(real: string): string | undefined {
    if (!`${real}/`.startsWith(`${this.#root}/`)) return undefined;
    const path = real.slice(this.#root.length) || '/';
    return this.#isVisible(path) ? path : undefined;
  }
}
