// Answers one tenant's loader from the host's resolver. protocol/modules.ts describes the calls.
import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { posix } from 'node:path';
import { SLICE_MS, now } from '../base/clock';
import { type Lifetime, StepTable } from '../base/step-table';
import { type Account, RECORD_BYTES } from '../channel/account';
import { type Loaded, MAX_BATCH, type Resolved } from '../protocol/modules';
import { HashedText, type Prepare, withCode } from './code-cache';
import { together } from './search';
import {
  FORMATS,
  type ModuleFormat,
  type ModuleResolver,
  type ModuleSource,
  PIECE_LENGTH,
  type Pieces,
  type Unit,
  byFolder,
  formatOf,
  notFound,
  piecesOf,
  unitOf,
  withoutMark,
} from './source';

type Kind = Parameters<NonNullable<ModuleResolver['resolve']>>[2];

const MAX_NAME_LENGTH = 4096;
/** The resolver's promises for maps that no stack could wait for, until they settle. */
const MAX_DROPPED = 16;
const DROPPED_BYTES = RECORD_BYTES + 4 * MAX_NAME_LENGTH;

function isName(value: unknown): value is string {
  return typeof value === 'string' && value.length <= MAX_NAME_LENGTH;
}

const isThenable = <T>(value: T | PromiseLike<T>): value is PromiseLike<T> =>
  typeof (value as Partial<PromiseLike<T>> | undefined)?.then === 'function';

const nothing = (): undefined => undefined;

const kindOf = (given: unknown): Kind => (given === 'require' ? given : 'import');

/** Stays synchronous if `value` is, because `require` cannot wait. */
function after<T, U>(value: T | PromiseLike<T>, next: (value: T) => U): U | PromiseLike<U> {
  return isThenable(value) ? value.then(next) : next(value);
}

/** The time that it takes tells nothing of the right proof. */
function isSame(proof: string, right: string): boolean {
  const [a, b] = [Buffer.from(proof), Buffer.from(right)];
  return a.length === b.length && timingSafeEqual(a, b);
}

function join(specifier: string, referrer: string): string {
  return /^\.\.?\//.test(specifier) ? posix.join(posix.dirname(referrer), specifier) : specifier;
}

export class ModuleServer {
  readonly #resolver: ModuleResolver | undefined;
  readonly #prepare: Prepare | undefined;
  readonly #transfers = new StepTable<string, object>();
  #secret: Buffer | undefined;
  #dropped = 0;

  constructor(resolver: ModuleResolver | undefined, prepare?: Prepare) {
    this.#resolver = resolver;
    this.#prepare = prepare;
  }

  resolve([specifier, referrer, kind]: unknown[]): Resolved | PromiseLike<Resolved> {
    return after(this.#resolve(specifier, referrer, kindOf(kind)), (name): Resolved => [
      name,
      this.#sign(name),
      this.#isStock,
    ]);
  }

  /** Gives the first few, in one short step. It stops before one that fails. */
  loadMany([specifiers, referrer, kind]: unknown[], account: Account, call: Lifetime): unknown {
    const loaded: Loaded[] = [];
    if (!this.#isStock || !Array.isArray(specifiers)) return loaded;
    const until = now() + SLICE_MS;
    let room = PIECE_LENGTH;
    const next = (): unknown => {
      if (loaded.length >= Math.min(specifiers.length, MAX_BATCH) || room <= 0) return loaded;
      if (loaded.length > 0 && now() > until) return loaded;
      try {
        const name = this.#resolve(specifiers[loaded.length], referrer, kindOf(kind)) as string;
        return after(this.#load(name, account, call), (answer) => {
          loaded.push([name, answer]);
          room -= typeof answer === 'number' ? room : (answer as Unit).source.length;
          return next();
        });
      } catch {
        // The engine asks for it alone, and then hears why.
        return loaded;
      }
    };
    return together(next);
  }

  /** A long text is charged to `account` until it has been sent, or until `call` ends. */
  load([name, proof]: unknown[], account: Account, call: Lifetime): unknown {
    const given = typeof name === 'string' && name.length <= PIECE_LENGTH && isName(proof);
    if (!given || !isSame(proof, this.#sign(name))) {
      throw new TypeError('The resolver has not given that name');
    }
    return this.#load(name, account, call);
  }

  /** A stack does without a map that cannot be had, so this gives no reason. */
  loadMap([specifier, referrer, mayWait]: unknown[], account: Account, call: Lifetime): unknown {
    if (mayWait !== true && this.#dropped >= MAX_DROPPED) return undefined;
    const next = <T>(value: T | PromiseLike<T>, use: (value: T) => unknown): unknown => {
      if (!isThenable(value)) return use(value);
      if (mayWait === true) return Promise.resolve(value).then(use).catch(nothing);
      this.#drop(value, account);
      return undefined;
    };
    try {
      return next(this.#resolve(specifier, referrer, 'map'), (name) =>
        next(this.#resolver?.load(name), (result) => [
          name,
          this.#answer(name, result, account, call, 'json'),
        ]),
      );
    } catch {
      return undefined;
    }
  }

  read([handle, enough]: unknown[]): unknown {
    if (enough !== true) return this.#transfers.step(handle).value;
    this.#transfers.close(handle);
    return undefined;
  }

  get #isStock(): boolean {
    // eslint-disable-next-line @typescript-eslint/unbound-method -- it is not called
    return byFolder.has(this.#resolver?.resolve ?? join);
  }

  /** The engine never hears of this promise, so the channel does not count it. */
  #drop(promise: PromiseLike<unknown>, account: Account): void {
    const settle = (): void => {
      this.#dropped--;
      account.hold(-DROPPED_BYTES);
    };
    Promise.resolve(promise).then(settle, settle);
    this.#dropped++;
    account.hold(DROPPED_BYTES);
  }

  #resolve(specifier: unknown, referrer: unknown, kind: Kind): string | PromiseLike<string> {
    if (!isName(specifier) || !isName(referrer)) {
      throw new TypeError("A module's name must be a string of at most 4096 characters");
    }
    const resolver = this.#resolver;
    if (!resolver) {
      throw new Error(`Cannot import '${specifier}': the host has given this tenant no modules`);
    }
    const found = resolver.resolve
      ? resolver.resolve(specifier, referrer, kind)
      : join(specifier, referrer);
    return after(found, (name) => {
      if (typeof name !== 'string') throw notFound(specifier, referrer);
      return name;
    });
  }

  #load(name: string, account: Account, call: Lifetime): unknown {
    return after(this.#resolver?.load(name), (result) => this.#answer(name, result, account, call));
  }

  #answer(
    name: string,
    result: string | ModuleSource | undefined,
    account: Account,
    call: Lifetime,
    as?: ModuleFormat,
  ): unknown {
    if (!result && result !== '') throw notFound(name);
    const loaded = typeof result === 'string' ? { source: result } : result;
    const [pieces, format] = [piecesOf(loaded), as ?? loaded.format ?? formatOf(name)];
    if (!pieces || !FORMATS.includes(format)) {
      throw new TypeError(
        `The resolver gave neither a string nor { source, format } for '${name}'`,
      );
    }
    if (pieces.length <= PIECE_LENGTH)
      return withCode(unitOf(name, loaded.source, format), this.#prepare);
    const bytes = 2 * pieces.length;
    if (!account.fits(bytes)) throw new RangeError(`'${name}' is too large for this tenant`);
    account.charge(bytes);
    return this.#transfers.open(this.#send(unitOf(name, '', format), pieces), call, () => {
      account.release(bytes);
    });
  }

  /** With this proof the host need not remember the names that it has given, however many they are. */
  #sign(text: string): string {
    const hmac = createHmac('sha256', (this.#secret ??= randomBytes(32)));
    return hmac.update(text, 'utf16le').digest('base64');
  }

  *#send({ name, format, typescript, jsx }: Unit, pieces: Pieces): Generator<string, object> {
    const text = this.#prepare && new HashedText();
    let count = 0;
    for (const given of pieces.read()) {
      const piece = count++ === 0 ? withoutMark(given) : given;
      text?.add(piece);
      yield piece;
    }
    const end = { name, format, typescript, jsx };
    return text ? this.#prepare(end, text) : end;
  }
}
