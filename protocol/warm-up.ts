// The steps of `RequestKind.warmUp`, in order. engine/warm-up.h says what they are for.

/** Why a call cannot be undone, and the runtime's parts that it has loaded. */
export type Spoilt = [reason: string, ...parts: string[]];

export interface WarmUpSteps {
  /** Makes the lazy globals, loads these parts, and gives every function its bytecode. */
  prepare(...parts: string[]): undefined;
  /** These two go around each made-up call. The engine must be at rest. */
  save(): Spoilt | undefined;
  undo(): Spoilt | undefined;
  /** Optimises afresh, for about so many seconds at most, what was busy before the first such step. */
  optimize(seconds: number): undefined;
  /** The engine will be saved. */
  finish(): undefined;
}
