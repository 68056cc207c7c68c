// Asks the host for modules. protocol/modules.ts describes the calls.
import type { Steps } from '../../../protocol/linker';
import type { Resolved, UnitEnd } from '../../../protocol/modules';
import { Service } from '../../../protocol/schema';
import type { Unit } from './compile';

const services = {
  resolve: engine.hostFunction(Service.resolve),
  load: engine.hostFunction(Service.load),
  read: engine.hostFunction(Service.readModule),
};

export function* resolve(specifier: string, referrer: string, kind: string): Steps<Resolved> {
  return (yield services.resolve(specifier, referrer, kind)) as Resolved;
}

export function* load([name, proof]: Resolved): Steps<Unit> {
  const answer = yield services.load(name, proof);
  if (typeof answer !== 'number') return answer as Unit;
  for (let source = ''; ;) {
    const next = (yield services.read(answer)) as string | UnitEnd<CodeCache>;
    if (typeof next !== 'string') return { source, ...next };
    source += next;
  }
}
