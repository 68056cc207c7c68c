interface Natives {
  /** Calls that method of V8's own console, if a debugger is attached. It never throws. */
  showInConsole(method: string, values: unknown[]): void;
  /** Lets debuggers see a further context, in place of the first. */
  showContext(global: object): void;
}
