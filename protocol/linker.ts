// The one module linker. The engine runs it for `Tenant.import`, `import()` and `require`, and the
// host for the isolated-vm layer's Module, whose resolver is the host's. Both hand the graph that it
// finds to `engine.instantiate`.
//
// A resolver may answer at once or with a promise, and some callers cannot wait. So the work is written
// as steps, which `atOnce` or `eventually` takes. A call can be stopped between any two steps, so
// nothing here remembers work in progress: a later import does whatever is still missing.

/** Yields what a resolver answers, and wants it back once it has settled. */
export type Steps<T> = Generator<unknown, T, unknown>;

export interface Loader<M> {
  needsLinking(module: M): boolean;
  /** A module for each of the specifiers that `module` imports. */
  importsOf(module: M): Steps<M[]>;
}

/** Finds each module that must be linked before `root` can run, with its imports. */
export function* graphOf<M>(root: M, loader: Loader<M>): Steps<Map<M, M[]>> {
  const found = new Set([root]);
  const graph = new Map<M, M[]>();
  for (const module of found) {
    if (!loader.needsLinking(module)) continue;
    const imports = yield* loader.importsOf(module);
    graph.set(module, imports);
    for (const each of imports) found.add(each);
  }
  return graph;
}

export function atOnce<T>(steps: Steps<T>): T {
  let step = steps.next();
  while (!step.done) {
    if (step.value instanceof Promise) {
      step.value.catch(() => undefined);
      const message = "require() cannot wait for the host's resolver, which is asynchronous.";
      step = steps.throw(new TypeError(message));
    } else {
      step = steps.next(step.value);
    }
  }
  return step.value;
}

export async function eventually<T>(steps: Steps<T>): Promise<T> {
  let step = steps.next();
  while (!step.done) {
    let answer = step.value;
    try {
      if (answer instanceof Promise) answer = await answer;
    } catch (error) {
      step = steps.throw(error);
      continue;
    }
    step = steps.next(answer);
  }
  return step.value;
}
