// What `tenant.inspect()` takes and gives.

export interface InspectOptions {
  /** On 127.0.0.1. By default it is any that is free. Tenants of one thread can share a port. */
  port?: number | undefined;
  /** The title under which debuggers list the tenant. */
  name?: string | undefined;
  /** The folder that scripts' names are relative to. Debuggers then get `file:` URLs for them. */
  root?: string | undefined;
  /** Whether `/json/list` gives the address to any program on this machine. True by default. */
  discovery?: boolean | undefined;
}

export interface WaitOptions {
  /** Pause at the first statement that the tenant runs next. */
  breakOnStart?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export interface Inspector extends Disposable {
  /** Such as `ws://127.0.0.1:9229/UUID`. Whoever has it can run code in the tenant. */
  readonly url: string;
  readonly port: number;
  /** Settles when a debugger has attached and is ready. It keeps Node alive meanwhile. */
  waitForDebugger(options?: WaitOptions): Promise<void>;
  /** Disconnects the debuggers, which resumes the tenant. It is safe to call again. */
  close(): void;
}
