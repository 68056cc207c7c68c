// Runs a module and its imports for one call, and sees to it that no import waits for dropped work.
//
// A module that awaits at its top level goes on as the work of the call that began it. If that call is
// dropped, the module may never finish, and V8 would leave every import of it pending for ever.
import { type Steps, eventually } from '../../../protocol/linker';
import { type Entry, Status, statusOf, unfinishedFrom } from './entry';
import { link } from './link';

/** The modules that a dropped call began. One of them may still finish, if it awaits another's work. */
const abandoned = new WeakSet<Entry>();
/** A function for each import that waits, which looks again at what it waits for. */
const waiting = new Set<() => void>();

/** Resolves once the module that `finding` gives has run. */
export function evaluate(finding: Steps<Entry>): Promise<ModuleRecord> {
  const { promise, resolve, reject } = Promise.withResolvers<ModuleRecord>();
  let begun: Entry[] = [];
  let review: (() => void) | undefined;

  const hook = engine.whenDropped((error) => {
    for (const entry of begun) abandoned.add(entry);
    // What it had found stays in the registry, and a later import goes on from there.
    if (!review) reject(error);
    for (const each of waiting) each();
  });
  const end = (): void => {
    engine.forgetDropped(hook);
    if (review) waiting.delete(review);
  };
  promise.then(end, end);

  function* start(): Steps<void> {
    const root = yield* finding;
    const record = yield* link(root);
    // As in Node, an ES module runs as a promise job, so its own jobs come before its ticks.
    yield Promise.resolve();
    const graph = unfinishedFrom(root);
    const stalled = (): Entry | undefined =>
      graph.find((entry) => abandoned.has(entry) && statusOf(entry) === Status.running);
    const wait = async (): Promise<ModuleRecord> => {
      const name = stalled()?.name;
      if (name !== undefined) throw new Error(`The module '${name}' was stopped while it ran.`);
      await engine.evaluate(record, false);
      return record;
    };
    // A stop discards promise jobs, so the news that the module has finished may be lost too.
    review = () => {
      if (stalled() || statusOf(root) >= Status.finished) wait().then(resolve, reject);
    };
    waiting.add(review);
    begun = graph.filter((entry) => statusOf(entry) === Status.linked);
    for (const entry of begun) abandoned.delete(entry);
    wait().then(resolve, reject);
  }
  eventually(start()).catch(reject);
  return promise;
}
