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
  /** It has crossed for one use, which may take its buffers. */
  once?: boolean;
  /** It has buffers that `transferIn` takes. */
  movable?: boolean;
  /** A function that throws once they have been taken, and takes them if it is given true. */
  owner?: Target | undefined;
}

/** `memory` is a shared buffer. */
export const RESOURCE_KINDS = ['isolate', 'context', 'script', 'module', 'memory'] as const;

export type Fact = Primitive | Uint8Array;

/** `facts` are what its holder can know without asking. */
export interface ResourceHandle {
  kind: (typeof RESOURCE_KINDS)[number];
  target: Target;
  facts: Fact[];
}

/** What the holder of a number may do with its target. */
export type Role = ResourceHandle['kind'] | 'value';

export type Handle =
  | { kind: 'copy' | 'external'; serialized: Serialized }
  | { kind: 'reference' | 'dereference'; target: Target }
  | { kind: 'callback'; target: Target; mode: Mode; name: string; length: number }
  | { kind: 'promise'; completion: Promise<Completion> }
  | ResourceHandle
  // These two are only inside a copy. See buffers.ts.
  | { kind: 'buffer'; bytes: Uint8Array; maxLength: number | undefined }
  | { kind: 'view'; buffer: number; type: string; offset: number; length: number | undefined }
  | { kind: 'library' | 'lib' }
  // A code cache, on its way from the host to the engine.
  | { kind: 'code'; code: object };

export type Transferable = Primitive | Handle;

export interface ErrorText {
  name: string;
  message: string;
  stack?: string | undefined;
  /** For Donky's own failures. */
  code?: string | undefined;
  /** The stack has only guests' frames, so a guest may see it. */
  fromGuest?: boolean;
}

export type Completion = { value: Transferable } | { thrown: Primitive | ErrorText };

export interface Operation {
  name: string;
  args: Transferable[];
  timeout?: number | undefined;
  /** A guest has asked the host for it, and gets its result. */
  relayed?: boolean;
}

/** A value that stays where it is. Its methods never throw or reject. */
export interface Target {
  readonly type: string;
  /** The same for all of one isolate's. A guest cannot tell other isolates apart, so the host does. */
  readonly home?: object;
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
