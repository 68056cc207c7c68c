// Asks the host for modules. protocol/modules.ts describes the calls.
import type { Steps } from '../../../protocol/linker';
import type { Loaded, Resolved, SourceUnit, UnitEnd } from '../../../protocol/modules';
import { Service } from '../../../protocol/schema';
import { folderOf, isRelative, joined } from './names';

export type Unit = SourceUnit<CodeCache>;
export type Kind = 'import' | 'require';

const services = {
  resolve: engine.hostFunction(Service.resolve),
  load: engine.hostFunction(Service.load),
  loadMany: engine.hostFunction(Service.loadMany),
  read: engine.hostFunction(Service.readModule),
};

/** The comment that names a map in another file. It is among a text's last lines. */
const MAP_COMMENT = /\/\/[#@] sourceMappingURL=(?!data:)(\S+)/;
const MAP_COMMENT_REACH = 1024;

let resolverIsAsync = false;

function noted(answer: unknown): unknown {
  resolverIsAsync ||= answer instanceof Promise;
  return answer;
}

export function* resolve(specifier: string, referrer: string, kind: Kind): Steps<Resolved> {
  return (yield noted(services.resolve(specifier, referrer, kind))) as Resolved;
}

/** Two questions with the same key have the same answer, from a resolver that goes by folders. */
export function keyOf(specifier: string, referrer: string, kind: Kind): string {
  return isRelative(specifier)
    ? `${kind} ${joined(specifier, referrer)}`
    : `${kind}\0${folderOf(referrer)}\0${specifier}`;
}

export function* load([name, proof]: Resolved): Steps<Unit> {
  const unit = yield* unitOf(yield noted(services.load(name, proof)));
  yield* loadMapAhead(unit);
  return unit;
}

/** Any other map is loaded when a stack needs it. */
function* loadMapAhead({ name, source, format }: Unit): Steps<void> {
  if (!resolverIsAsync || format === 'json') return;
  const url = MAP_COMMENT.exec(source.slice(-MAP_COMMENT_REACH))?.[1];
  if (url !== undefined) yield* engine.use('stacks', 'readMapAhead')(name, url);
}

export function* loadMany(specifiers: string[], referrer: string, kind: Kind): Steps<Loaded[]> {
  return (yield services.loadMany(specifiers, referrer, kind)) as Loaded[];
}

/** Reads the rest, if the answer is for a long text. */
export function* unitOf(answer: unknown): Steps<Unit> {
  if (typeof answer !== 'number') return answer as Unit;
  for (let source = ''; ;) {
    const next = (yield services.read(answer)) as string | UnitEnd<CodeCache>;
    if (typeof next !== 'string') return { source, ...next };
    source += next;
  }
}
