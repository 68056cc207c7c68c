// A value on its way from one isolate to another: a primitive, or a handle to what cannot cross as
// it is. A program holds a handle through a wrapper, such as a Reference.
//
// The files in this folder are the rules that are the same on both sides, and both import them.

export type Primitive = undefined | null | boolean | number | bigint | string;

export type Mode = 'sync' | 'async' | 'ignored';

/** A serialised value, and the handles in it. */
export interface Serialized {
  bytes: Uint8Array;
  nested: Handle[];
  /** The guest that wrote the bytes. */
  author?: object;
}

export type Handle =
  | { kind: 'copy' | 'external'; serialized: Serialized }
  | { kind: 'reference' | 'dereference'; target: Target }
  | { kind: 'callback'; target: Target; mode: Mode; name: string; length: number }
  | { kind: 'promise'; completion: Promise<Completion> }
  | { kind: 'library' }
  // A code cache, on its way from the host to the engine.
  | { kind: 'code'; code: object };

export type Transferable = Primitive | Handle;

export interface ErrorText {
  name: string;
  message: string;
  stack?: string | undefined;
  /** For Donky's own failures. */
  code?: string | undefined;
}

export type Completion = { value: Transferable } | { thrown: Primitive | ErrorText };

export interface Operation {
  name: string;
  args: Transferable[];
  timeout?: number | undefined;
}

/** A value that stays where it is. Its methods never throw or reject. */
export interface Target {
  readonly type: string;
  sync(operation: Operation): Completion;
  async(operation: Operation): Promise<Completion>;
  /** Blocks until the promise that the operation gives has settled. */
  wait?(operation: Operation): Completion;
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

const wrappers = new WeakMap<object, () => Handle>();

export function makeTransferable(wrapper: object, handle: () => Handle): void {
  wrappers.set(wrapper, handle);
}

/** Undefined unless `value` is one of the library's wrappers. */
export function handleOf(value: unknown): Handle | undefined {
  return wrappers.get(value as object)?.();
}
