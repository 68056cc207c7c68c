// isolated-vm's option types, and the types that follow from them, under its names.
/* eslint-disable @typescript-eslint/no-explicit-any -- programs for isolated-vm rely on it */

/** At most one of `Keys` is given. */
type OneOf<Keys extends string, All extends string = Keys> = Keys extends unknown
  ? { [Key in Keys]?: true } & { [Key in Exclude<All, Keys>]?: never }
  : never;

export type ReleaseOptions = {
  /** Releases the handle once it has been used. */
  release?: boolean;
};

export type RunOptions = {
  /** In milliseconds. Time in the host does not count. There is none by default. */
  timeout?: number;
};

/** How a value that is not transferable crosses. */
export type TransferOptions = {
  /** Awaits the value, and gives the other side a promise. It goes with any one of the others. */
  promise?: boolean;
  copy?: boolean;
  externalCopy?: boolean;
  reference?: boolean;
} & OneOf<'copy' | 'externalCopy' | 'reference'>;

export type TransferOptionsBidirectional = {
  arguments?: TransferOptions;
  result?: TransferOptions;
};

/** Where code is from, for stacks and the inspector. */
export type ScriptOrigin = { filename?: string; lineOffset?: number; columnOffset?: number };

export type SnapshotScriptInfo = ScriptOrigin & { code: string };
export type ContextOptions = { inspector?: boolean };
export type ContextEvalOptions = RunOptions & ScriptOrigin & TransferOptions;
export type ContextEvalClosureOptions = RunOptions & ScriptOrigin & TransferOptionsBidirectional;
export type ScriptRunOptions = RunOptions & ReleaseOptions & TransferOptions;
export type ReferenceApplyOptions = RunOptions & TransferOptionsBidirectional;

export type ExternalCopyOptions = {
  /** ArrayBuffers in the value, which the copy takes from their owner. */
  transferList?: any[];
  /** The same, for a value that is itself an ArrayBuffer or a view of one. */
  transferOut?: boolean;
};

export type ExternalCopyCopyOptions = ReleaseOptions & {
  /** Takes the copy's buffers, so that it cannot be used again. */
  transferIn?: boolean;
};

export type CallbackOptions = {
  /** A call gives a promise. */
  async?: boolean;
  /** A call waits for the result. This is the default. */
  sync?: boolean;
  /** A call gives nothing, and what the function throws is dropped. */
  ignored?: boolean;
} & OneOf<'async' | 'sync' | 'ignored'>;

export type HeapStatistics = Record<
  | 'total_heap_size'
  | 'total_heap_size_executable'
  | 'total_physical_size'
  | 'total_available_size'
  | 'used_heap_size'
  | 'heap_size_limit'
  | 'malloced_memory'
  | 'peak_malloced_memory'
  | 'does_zap_garbage'
  | 'externally_allocated_size',
  number
>;

export type InspectorSession = {
  dispatchProtocolMessage(message: string): void;
  dispose(): void;
  onNotification: (message: string) => void;
  onResponse: (callId: number, message: string) => void;
};

type CallFrame = {
  functionName: string;
  url: string;
  scriptId: number;
  /** isolated-vm's types have this spelling. */
  lineNubmer: number;
  columnNumber: number;
  bailoutReason?: string;
};

export type CpuProfile = {
  nodes: { id: number; callFrame: CallFrame; hitCount: number; children: number[] }[];
  samples: number[];
  timeDeltas: number[];
  startTime: number;
  endTime: number;
};

export type ThreadCpuProfile = { threadId: number; profile: CpuProfile };

export type WithPromise = { promise: true };
export type AsCopy = { copy: true };
export type AsExternal = { externalCopy: true };
export type AsReference = { reference: true };
export type WithTransfer = AsCopy | AsExternal | AsReference;
export type ApplyAsReference = { result: AsReference };
/** Marks a method whose result is a Reference, when it is not transferable and no option says. */
export type FallbackReference = { _reference: true };

export type CheckPromise<Options, T> = Options extends WithPromise ? Promise<T> : T;

export type ApplyArguments<Fn> = Fn extends (...args: infer List) => unknown ? List : any[];
export type ApplyResult<Fn> = Fn extends (...args: any) => infer T ? T : unknown;
export type ApplyArgumentThis<Fn> = Fn extends (this: infer Receiver, ...args: any) => unknown
  ? Receiver
  : undefined | null;
