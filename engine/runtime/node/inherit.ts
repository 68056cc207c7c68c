// Most packages look at `process` and its streams, and few use them as the emitter and the streams
// that they are. So the modules that they inherit from load only when something needs them.
import type { Class } from './lib';

/**
 * Makes `object` an instance of what `load` returns, when a property that `needs` it is first looked
 * up, or its prototypes are listed. `initialize` then runs that class's constructor on it. The
 * result does all that at once.
 */
export function inheritLazily(
  object: object,
  needs: (key: string | symbol) => boolean,
  load: () => Class,
  initialize: (Parent: Class) => void,
): () => void {
  const prototype = Object.getPrototypeOf(object) as object;
  let parent: object | undefined;
  const link = (): object => {
    if (parent) return parent;
    const Parent = load();
    parent = Parent.prototype;
    Object.setPrototypeOf(prototype, parent);
    initialize(Parent);
    return parent;
  };
  const holderOf = (key: string | symbol): object => (needs(key) ? link() : Object.prototype);
  const handler: ProxyHandler<object> = {
    get: (_, key, receiver): unknown => lookUp(holderOf(key), key, receiver),
    has: (_, key) => key in holderOf(key),
    getPrototypeOf: link,
  };
  Object.setPrototypeOf(prototype, new Proxy({}, Object.setPrototypeOf(handler, null) as object));
  return link;
}

/** A sealed part's own `Reflect.get` takes no receiver. */
const lookUp = Object.getOwnPropertyDescriptor(Reflect, 'get')?.value as typeof Reflect.get;
