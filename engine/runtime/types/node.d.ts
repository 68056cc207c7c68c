// What engine/node/natives.cc gives the runtime, and the parts that make up `nodeCompat`.

interface Parts {
  node: typeof import('../node');
  'node-async-hooks': typeof import('../node-async-hooks');
  'node-console': typeof import('../node-console');
  'node-extras': typeof import('../node-extras');
  'node-io': typeof import('../node-io');
  'node-process': typeof import('../node-process');
  'node-timers': typeof import('../node-timers');
}

/** An `encoding` is an index into ENCODINGS, in node/buffer.ts. A range is cut to fit its view. */
interface Natives {
  /** See node/library.h. */
  compileNodeModule(id: string): ((...given: unknown[]) => void) | undefined;
  /** Undefined if the text is too long for a string. */
  bytesToText(
    view: ArrayBufferView,
    encoding: number,
    from: number,
    to: number,
  ): string | undefined;
  /** Returns how many bytes it wrote. It writes no part of a character. */
  textToBytes(
    view: ArrayBufferView,
    encoding: number,
    from: number,
    to: number,
    text: string,
  ): number;
  /** For ASCII and UTF-8. */
  isValidText(view: ArrayBufferView, encoding: number): boolean;
  compareBytes(first: ArrayBufferView, second: ArrayBufferView): -1 | 0 | 1;
  /** With `even`, it passes over a match at an odd offset. */
  findBytes(
    view: ArrayBufferView,
    wanted: Uint8Array,
    from: number,
    forwards: boolean,
    even: boolean,
  ): number;
  /** Reverses each run of `size` bytes. */
  swapBytes(view: ArrayBufferView, size: number): void;
  /** `type` is an index into TYPES, in node/bindings.ts. */
  isOfType(value: unknown, type: number): boolean;
  /** See node/environment.h. */
  newEnvironment(): Record<string, string>;
  giveVariable(environment: object, name: string, value: string): void;
  /** The source of the innermost of the script's frames, and where in it the call is. */
  callerSource(): [source: string, position: number] | undefined;
}
