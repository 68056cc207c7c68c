// A value on its way from one isolate to another. The files in this folder are the rules that are
// the same on both sides, and the engine has its own copy of them.

export type Primitive = undefined | null | boolean | number | bigint | string;

export type Mode = 'sync' | 'async' | 'ignored';

/** A serialised value, and the handles in it. */
export interface Copied {
  bytes: Uint8Array;
  nested: Box[];
  /** The guest that wrote the bytes. */
  author?: object;
}

export type Box =
  | { kind: 'copy' | 'external'; copied: Copied }
  | { kind: 'reference' | 'dereference'; target: Target }
  | { kind: 'callback'; target: Target; mode: Mode; name: string; length: number }
  | { kind: 'promise'; outcome: Promise<Outcome> }
  | { kind: 'library' }
  // A code cache, on its way from the host to the engine.
  | { kind: 'code'; code: object };

export type Parcel = Primitive | Box;

export interface ErrorText {
  name: string;
  message: string;
  stack?: string | undefined;
  /** For Donky's own failures. */
  code?: string | undefined;
}

export type Outcome = { value: Parcel } | { thrown: Primitive | ErrorText };

export interface Operation {
  name: string;
  args: Parcel[];
  timeout?: number | undefined;
}

/** A value that stays where it is. Its methods never throw or reject. */
export interface Target {
  readonly type: string;
  sync(operation: Operation): Outcome;
  async(operation: Operation): Promise<Outcome>;
  /** Blocks until the promise that the operation gives has settled. */
  wait?(operation: Operation): Outcome;
  /** Throws unless the value is in this isolate. */
  deref(): unknown;
  /** The last release frees it. A holder that never releases leaves that to garbage collection. */
  retain(): void;
  release(): void;
}

export function isPrimitive(value: unknown): value is Primitive {
  const type = typeof value;
  return value === null || (type !== 'object' && type !== 'function' && type !== 'symbol');
}

const boxers = new WeakMap<object, () => Box>();

export function makeTransferable(handle: object, box: () => Box): void {
  boxers.set(handle, box);
}

/** Undefined unless `value` is one of the library's handles. */
export function boxOf(value: unknown): Box | undefined {
  return boxers.get(value as object)?.();
}
