interface Parts {
  clone: typeof import('../clone');
  console: typeof import('../console');
  inspect: typeof import('../inspect');
  messaging: typeof import('../messaging');
}

/** None of these runs a script's code, unless `inspectKeys` is given a proxy. */
interface Natives {
  /** The name of V8's test that the value passes, such as `MapIterator`, or else ''. */
  inspectKind(value: unknown): string;
  /**
   * A proxy's target and handler, a promise's state and result, or the entries of a collection or
   * of its iterator and whether they are keys and values in turn.
   */
  inspectState(object: object): [unknown, unknown] | undefined;
  /** Own keys. The indices are numbers. */
  inspectKeys(object: object, hidden: boolean, indices: boolean): PropertyKey[];
  /** The name of the constructor that made it. */
  inspectClass(object: object): string;
  /** See web-objects.h. */
  webClassOf(object: object): string | undefined;
  isDetachable(buffer: ArrayBuffer): boolean;
  /** Whether Unicode gives it two columns. */
  isWideCharacter(codePoint: number): boolean;
}

/** One of Node's own modules, as build/runtime/node-inspect.mjs prepares it. */
declare module 'node-inspect:*' {
  export default function load(
    primordials: object,
    internalBinding: (name: string) => unknown,
    require: (id: string) => unknown,
    ours?: object,
  ): unknown;
}
