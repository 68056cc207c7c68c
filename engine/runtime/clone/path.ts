// V8 does not say where in a value it found what it refused, so this looks for that afterwards.
import type { Step } from '../../../protocol/refusal';
import { isObject } from '../shared/idl';

/** What V8 would copy of `object`, apart from its getters' results. Undefined if it is no container. */
function partsOf(object: object): [Step, unknown][] | undefined {
  if (typeof object === 'function' || engine.isProxy(object)) {
    return undefined;
  }
  const kind = engine.inspectKind(object);
  if (kind === 'Map' || kind === 'Set') {
    const items = engine.inspectState(object)?.[0] as unknown[];
    return items.map((item, at) => [[at, kind === 'Map', items[at - 1]], item]);
  }
  if ((kind !== '' && kind !== 'NativeError') || engine.webClassOf(object)) return undefined;
  const keys = kind === '' ? engine.inspectKeys(object, false, true) : ['cause'];
  const parts: [Step, unknown][] = [];
  for (const key of keys) {
    if (typeof key === 'symbol') continue;
    const value: unknown = Object.getOwnPropertyDescriptor(object, key)?.value;
    if (isObject(value) || typeof value === 'symbol') parts.push([key, value]);
  }
  // An object with no keys at all may be one of the many kinds that V8 refuses.
  return keys.length > 0 ? parts : undefined;
}

/** The steps to the first part of `root` that is refused. There are none if a getter gave it. */
export function findPath(root: unknown, isRefused: (part: unknown) => boolean): Step[] {
  const seen = new Set<unknown>();
  const stack = [[[0, root]] as [Step, unknown][]];
  const steps: Step[] = [];
  for (let parts = stack.at(-1); parts; parts = stack.at(-1)) {
    const next = parts.pop();
    if (!next) {
      stack.pop();
      continue;
    }
    const [step, value] = next;
    if (seen.has(value) || !(isObject(value) || typeof value === 'symbol')) continue;
    seen.add(value);
    steps.length = stack.length - 1;
    steps.push(step);
    const inside = isObject(value) ? partsOf(value) : undefined;
    if (inside) stack.push(inside.reverse());
    else if (isRefused(value)) return steps.slice(1);
  }
  return [];
}
