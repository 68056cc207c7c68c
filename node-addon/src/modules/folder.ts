// A folder, as the whole of a file system. Paths in it start with '/', and no link leads out of it.
import {
  type Stats,
  closeSync,
  constants,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
} from 'node:fs';
import { join, posix } from 'node:path';

const MAX_FILE_SIZE = 64 * 2 ** 20;

export class Folder {
  /** With no slash at its end. */
  readonly #root: string;
  readonly #isVisible: (path: string) => boolean;

  /** A path that `isVisible` refuses is as one that does not exist, and so is a link to it. */
  constructor(path: string, isVisible: (path: string) => boolean = () => true) {
    if (!statSync(path).isDirectory()) throw new TypeError(`${path} is not a folder`);
    this.#root = realpathSync.native(path).replace(/\/$/, '');
    this.#isVisible = isVisible;
  }

  /** The path with its links resolved, or undefined if nothing in the folder has it. */
  real(path: string): string | undefined {
    if (!this.#isVisible(posix.resolve('/', path))) return undefined;
    try {
      return this.#inner(realpathSync.native(this.#outer(path)));
    } catch {
      return undefined;
    }
  }

  stat(path: string): Stats | undefined {
    const real = this.real(path);
    try {
      return real === undefined ? undefined : statSync(this.#outer(real));
    } catch {
      return undefined;
    }
  }

  /** Undefined unless it is a plain file. No error names the host's path. */
  read(path: string): string | undefined {
    const stats = this.stat(path);
    if (!stats?.isFile()) return undefined;
    const name = path.replace(/^\//, '');
    if (stats.size > MAX_FILE_SIZE) throw new RangeError(`${name} is larger than 64 MiB`);
    let fd: number | undefined;
    try {
      fd = openSync(this.#outer(path), constants.O_RDONLY | constants.O_NONBLOCK);
      // Whoever can write to the folder may have put a link in the way since the check.
      if (!this.#inner(readlinkSync(`/proc/self/fd/${String(fd)}`))) return undefined;
      return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(fd));
    } catch (error) {
      const { code = '', errno } = error as NodeJS.ErrnoException;
      throw new Error(`Cannot read ${name}: ${errno === undefined ? 'it is not UTF-8' : code}`);
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }

  /** The folder's name for a real path of the host's. */
  #inner(real: string): string | undefined {
    if (!`${real}/`.startsWith(`${this.#root}/`)) return undefined;
    const path = real.slice(this.#root.length) || '/';
    return this.#isVisible(path) ? path : undefined;
  }

  #outer(path: string): string {
    return join(this.#root, posix.resolve('/', path));
  }
}
