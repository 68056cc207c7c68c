// Some servers take no body of unknown size, so a script may give a stream's size in a header.
import type { Fields } from '../../../protocol/http';
import { getField, hasField } from './fields';
import { Source } from './source';

/** It holds back the last chunk until the stream has ended, so no server takes a part for the whole. */
class SizedSource extends Source {
  readonly #source: Source;
  #left: number;

  constructor(source: Source, size: number) {
    super(size);
    this.#source = source;
    this.#left = size;
  }

  async nextChunk(): Promise<Uint8Array | null> {
    const given = await this.#source.nextChunk();
    this.#left -= given?.length ?? 0;
    if (given && this.#left > 0) return given;
    // The script may use the chunk's buffer again.
    const last = given && new Uint8Array(given);
    if (this.#left === 0 && !(await this.#source.nextChunk())) return last;
    throw new TypeError('The body does not have the size that its Content-Length gives');
  }

  cancel(reason?: unknown): Promise<void> | undefined {
    return this.#source.cancel(reason);
  }
}

/** Gives `source`, whose size is not known, the one in `fields` if they have one. */
export async function withDeclaredSize(source: Source, fields: Fields): Promise<Source | ''> {
  // Headers with a `Host` were copied from a client's request, and their size is of that body.
  const declared = hasField(fields, 'host') ? null : getField(fields, 'content-length', ', ');
  if (declared === null) return source;
  if (!/^\d{1,15}$/.test(declared)) throw new TypeError(`"${declared}" is not a Content-Length.`);
  const sized = new SizedSource(source, Number(declared));
  if (sized.byteCount > 0) return sized;
  // The head alone would be a whole request.
  await sized.nextChunk();
  return '';
}
