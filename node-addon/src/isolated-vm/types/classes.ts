// What users see of the classes. A program that compiles with isolated-vm's types compiles with these.
// This file has no code: api.ts gives these types to the classes that do the work.
/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-invalid-void-type,
   @typescript-eslint/no-empty-object-type -- programs for isolated-vm rely on each of these */
import type * as O from './options';

type Primitive = undefined | null | boolean | number | string;

/** The library itself. */
type Library = Record<'Isolate', typeof Isolate> & Record<'Reference', typeof Reference>;

/** What crosses with no option. */
export type Transferable =
  | Primitive
  | Isolate
  | Context
  | Script
  | Module
  | Reference
  | Dereference<any>
  | ExternalCopy
  | Copy<any>
  | Callback
  | ((...args: any[]) => any)
  | Library;

type OrPromised<Options, T> = T | O.CheckPromise<Options, T>;

/** What can be passed, for the other side to get a `T`. */
export type ArgumentType<Options, T> =
  | Copy<T>
  | Dereference<T>
  | (Options extends O.WithTransfer
      ? OrPromised<Options, T>
      : T extends Transferable
        ? OrPromised<Options, T>
        : OrPromised<Options, Transferable>);

type Unasked<Options, T> = T extends Transferable
  ? T
  : T extends void
    ? void
    : Options extends O.FallbackReference
      ? Reference<T>
      : Transferable;

/** What arrives for a `T`. */
export type ResultTypeBase<Options, T> = Options extends O.AsCopy
  ? T
  : Options extends O.AsExternal
    ? ExternalCopy<T>
    : Options extends O.AsReference
      ? Reference<T>
      : Unasked<Options, T>;

export type ResultTypeAsync<Options extends O.TransferOptions, T = any> = Promise<
  ResultTypeBase<Options, T>
>;
export type ResultTypeSync<Options extends O.TransferOptions, T = any> = O.CheckPromise<
  Options,
  ResultTypeBase<Options, T>
>;

type BothWays = O.TransferOptionsBidirectional;
type OneWay<Options> = [Options] extends [O.TransferOptions] ? Options : {};

export type ArgumentsTypeBidirectional<Options extends BothWays, List extends any[] = any[]> = {
  [Index in keyof List]: ArgumentType<OneWay<Options['arguments']>, List[Index]>;
};
export type ResultTypeBidirectionalBase<Options extends BothWays, T> = ResultTypeBase<
  OneWay<Options['result']>,
  T
>;
export type ResultTypeBidirectionalAsync<Options extends BothWays, T = any> = Promise<
  ResultTypeBidirectionalBase<Options, T>
>;
export type ResultTypeBidirectionalSync<Options extends BothWays, T = any> = O.CheckPromise<
  Options['result'],
  ResultTypeBidirectionalBase<Options, T>
>;

export type IsolateOptions = {
  /** In MiB; 128 by default, and at least 8. The engine gets 8 more, for itself. */
  memoryLimit?: number | undefined;
  inspector?: boolean | undefined;
  /** From `Isolate.createSnapshot`. */
  snapshot?: ExternalCopy<ArrayBuffer> | undefined;
  /** Never called, because no failure of an isolate's is the process's. */
  onCatastrophicError?: ((message: string) => void) | undefined;
  /** Without it, such a rejection is thrown from the operation that is running. */
  onUnhandledRejection?: ((reason: any) => void) | undefined;
  /** For `import()`. It gives a module that has been evaluated. */
  importModuleDynamically?:
    ((specifier: string, referrer: string) => Module | Promise<Module>) | undefined;
};

export type CachedDataOptions = {
  /** What an earlier compilation produced. */
  cachedData?: ExternalCopy<ArrayBuffer> | undefined;
  produceCachedData?: boolean | undefined;
};
export type CachedDataResult = {
  cachedData?: ExternalCopy<ArrayBuffer>;
  producedCacheData?: boolean;
};
export type ScriptInfo = CachedDataOptions & O.ScriptOrigin;
export type CompileModuleOptions = ScriptInfo & {
  /** Fills in `import.meta`. Only code in the module's own isolate can give it. */
  meta?: (meta: any) => void;
};

/** A V8 Isolate in its own memory-protection domain. DONKY_ISOLATION chooses the backend. */
export declare class Isolate {
  private readonly _isolateBrand: undefined;
  constructor(options?: IsolateOptions);
  /**
   * For the option `snapshot`: each context of such an isolate has what `scripts` define. `warmUp`
   * runs after them in a context that is thrown away, so that the functions that it calls are compiled.
   */
  static createSnapshot(
    scripts: readonly O.SnapshotScriptInfo[],
    warmUp?: string,
  ): ExternalCopy<ArrayBuffer>;
  readonly isDisposed: boolean;
  /** In nanoseconds, with that of the isolates that it has made. */
  readonly cpuTime: bigint;
  /** In nanoseconds, with its waits for the host. */
  readonly wallTime: bigint;
  /** The isolate's values, contexts, scripts and modules that are held outside it. */
  readonly referenceCount: number;
  createContext(options?: O.ContextOptions): Promise<Context>;
  createContextSync(options?: O.ContextOptions): Context;
  compileScript(code: string, options?: ScriptInfo): Promise<Script>;
  compileScriptSync(code: string, options?: ScriptInfo): Script;
  compileModule(code: string, options?: CompileModuleOptions): Promise<Module>;
  compileModuleSync(code: string, options?: CompileModuleOptions): Module;
  /** The isolate's own account, which a compromised one can falsify. */
  getHeapStatistics(): Promise<O.HeapStatistics>;
  getHeapStatisticsSync(): O.HeapStatistics;
  createInspectorSession(): O.InspectorSession;
  startCpuProfiler(title: string): void;
  stopCpuProfiler(title: string): Promise<O.ThreadCpuProfile[]>;
  dispose(): void;
}

type Closure = O.ContextEvalClosureOptions;

/** A global scope, with its own built-in objects. */
export declare class Context {
  private readonly _contextBrand: undefined;
  private constructor();
  readonly global: Reference<Record<PropertyKey, any>>;
  eval<Options extends O.ContextEvalOptions>(
    code: string,
    options?: Options,
  ): Promise<ResultTypeSync<Options>>;
  evalIgnored(code: string, options?: O.ContextEvalOptions): void;
  evalSync<Options extends O.ContextEvalOptions>(
    code: string,
    options?: Options,
  ): ResultTypeSync<Options>;
  /** Runs `code` as the body of a function of `$0`, `$1` and so on. */
  evalClosure<Options extends Closure>(
    code: string,
    args?: ArgumentsTypeBidirectional<Options>,
    options?: Options,
  ): Promise<ResultTypeBidirectionalSync<Options>>;
  evalClosureIgnored<Options extends Closure>(
    code: string,
    args?: ArgumentsTypeBidirectional<Options>,
    options?: Options,
  ): void;
  evalClosureSync<Options extends Closure>(
    code: string,
    args?: ArgumentsTypeBidirectional<Options>,
    options?: Options,
  ): ResultTypeBidirectionalSync<Options>;
  /** It releases `global` too. */
  release(): void;
}

/** Compiled code, which runs in any context of its isolate. */
export declare class Script {
  private readonly _scriptBrand: undefined;
  private constructor();
  readonly cachedData?: ExternalCopy<ArrayBuffer>;
  readonly cachedDataRejected?: boolean;
  run<Options extends O.ScriptRunOptions>(
    context: Context,
    options?: Options,
  ): ResultTypeAsync<Options>;
  runIgnored(context: Context, options?: O.ScriptRunOptions): void;
  runSync<Options extends O.ScriptRunOptions>(
    context: Context,
    options?: Options,
  ): ResultTypeSync<Options>;
  release(): void;
}

type Resolver<Answer> = (specifier: string, referrer: Module) => Answer;

/** An ES module. */
export declare class Module {
  private readonly _moduleBrand: undefined;
  private constructor();
  readonly cachedData?: ExternalCopy<ArrayBuffer>;
  readonly cachedDataRejected?: boolean;
  readonly dependencySpecifiers: string[];
  /** Its exports, once it has been instantiated. */
  readonly namespace: Reference;
  instantiate(context: Context, resolve: Resolver<Module | Promise<Module>>): Promise<void>;
  instantiateSync(context: Context, resolve: Resolver<Module>): void;
  /** With `promise`, it waits for a top-level `await`. */
  evaluate(options?: O.ScriptRunOptions): Promise<Transferable>;
  evaluateSync<Options extends O.ScriptRunOptions>(
    options?: Options,
  ): O.CheckPromise<Options, Transferable>;
  release(): void;
}

type Get = O.TransferOptions & { accessors?: boolean };
type Apply = O.ReferenceApplyOptions;
type Receiver<Options extends Apply, Fn> = ArgumentType<
  Options['arguments'],
  O.ApplyArgumentThis<Fn>
>;
type Arguments<Options extends Apply, Fn> = ArgumentsTypeBidirectional<
  Options,
  O.ApplyArguments<Fn>
>;
type Applied<Options extends Apply, Fn> = ResultTypeBidirectionalSync<
  Options & O.FallbackReference,
  O.ApplyResult<Fn>
>;

/** A pointer to a value in the host or in an isolate. */
export declare class Reference<T = any> {
  private readonly _referenceBrand: T;
  /** With `unsafeInherit`, `get` follows prototypes, which lead to `Function` and so to everything. */
  constructor(value: T, options?: { unsafeInherit?: boolean });
  /** As the operator, but `null` is 'null', and a symbol is 'object'. */
  readonly typeof: string;
  copy(): Promise<T>;
  copySync(): T;
  /** Only in the value's own isolate. */
  deref(options?: O.ReleaseOptions): T;
  /** It arrives as the value itself, in the value's own isolate. */
  derefInto(options?: O.ReleaseOptions): Dereference<T>;
  get<Options extends Get, Key extends keyof T>(
    key: Key,
    options?: Options,
  ): ResultTypeAsync<Options & O.FallbackReference, T[Key]>;
  getSync<Options extends Get, Key extends keyof T>(
    key: Key,
    options?: Options,
  ): ResultTypeSync<Options & O.FallbackReference, T[Key]>;
  set<Options extends O.TransferOptions, Key extends keyof T>(
    key: Key,
    value: ArgumentType<Options, T[Key]>,
    options?: Options,
  ): Promise<void>;
  setIgnored<Options extends O.TransferOptions, Key extends keyof T>(
    key: Key,
    value: ArgumentType<Options, T[Key]>,
    options?: Options,
  ): void;
  setSync<Options extends O.TransferOptions, Key extends keyof T>(
    key: Key,
    value: ArgumentType<Options, T[Key]>,
    options?: Options,
  ): void;
  delete(key: keyof T): Promise<void>;
  deleteIgnored(key: keyof T): void;
  deleteSync(key: keyof T): void;
  apply<Options extends Apply>(
    receiver?: Receiver<Options, T>,
    args?: Arguments<Options, T>,
    options?: Options,
  ): ResultTypeBidirectionalAsync<Options & O.FallbackReference, O.ApplyResult<T>>;
  applyIgnored<Options extends Apply>(
    receiver?: Receiver<Options, T>,
    args?: Arguments<Options, T>,
    options?: Options,
  ): void;
  applySync<Options extends Apply>(
    receiver?: Receiver<Options, T>,
    args?: Arguments<Options, T>,
    options?: Options,
  ): Applied<Options, T>;
  /** For a guest in an asynchronous call. It blocks the guest until the host's promise settles. */
  applySyncPromise<Options extends Apply>(
    receiver?: Receiver<Options, T>,
    args?: Arguments<Options, T>,
    options?: Options,
  ): Applied<Options, T>;
  release(): void;
}

/** A value that is kept outside every isolate. */
export declare class ExternalCopy<T = any> {
  private readonly _externalCopyBrand: T;
  constructor(value: T, options?: O.ExternalCopyOptions);
  /** The bytes of those that have been neither released nor collected. */
  static readonly totalExternalSize: number;
  copy(options?: O.ExternalCopyCopyOptions): T;
  /** It arrives as a copy of the value. */
  copyInto(options?: O.ExternalCopyCopyOptions): Copy<T>;
  release(): void;
}

/** What `derefInto` gives. It can be passed once. */
export declare class Dereference<T> {
  private readonly _dereferenceBrand: T;
  private constructor();
}

/** What `copyInto` gives. It can be passed once. */
export declare class Copy<T> {
  private readonly _copiedBrand: T;
  private constructor();
}

/** Arrives in an isolate as a plain function, whose arguments and result are copied. */
export declare class Callback<T extends (...args: any[]) => any = any> {
  private readonly _callbackBrand: T;
  constructor(fn: T, options?: O.CallbackOptions);
}

/** Its constructor throws, because no native code of the host's can enter a domain. */
export declare class NativeModule {
  private readonly _nativeModuleBrand: undefined;
  constructor(filename: string);
  create(context: Context): Promise<Reference>;
  createSync(context: Context): Reference;
}
