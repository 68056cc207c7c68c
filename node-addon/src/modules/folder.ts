// A folder, as the whole of a file system. Paths in it start with '/', and no link leads out of it.
import { type Stats, readFileSync, realpathSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';

const MAX_FILE_SIZE = 64 * 2 ** 20;

export class Folder {
  /** With no slash at its end. */
  readonly #root: string;

  constructor(path: string) {
    if (!statSync(path).isDirectory()) throw new TypeError(`${path} is not a folder`);
    this.#root = realpathSync.native(path).replace(/\/$/, '');
  }

  /** The path with its links resolved, or undefined if nothing in the folder has it. */
  real(path: string): string | undefined {
    let real: string;
    try {
      real = realpathSync.native(this.#outer(path));
    } catch {
      return undefined;
    }
    return `${real}/`.startsWith(`${this.#root}/`)
      ? real.slice(this.#root.length) || '/'
      : undefined;
  }

  stat(path: string): Stats | undefined {
    const real = this.real(path);
    return real === undefined ? undefined : statSync(this.#outer(real));
  }

  /** Undefined unless it is a plain file. No error names the host's path. */
  read(path: string): string | undefined {
    const stats = this.stat(path);
    if (!stats?.isFile()) return undefined;
    const name = path.replace(/^\//, '');
    if (stats.size > MAX_FILE_SIZE) throw new RangeError(`${name} is larger than 64 MiB`);
    try {
      return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(this.#outer(path)));
    } catch (error) {
      const { code = '', errno } = error as NodeJS.ErrnoException;
      throw new Error(`Cannot read ${name}: ${errno === undefined ? 'it is not UTF-8' : code}`);
    }
  }

  #outer(path: string): string {
    return join(this.#root, posix.resolve('/', path));
  }
}
