// The methods of an EventEmitter that Node's MessagePort has. Their listeners get a message's data,
// and start the port.
type Listener = (this: unknown, value: unknown) => unknown;
type Port = InstanceType<Parts['events']['EventTarget']> & { start(): void };

/** The event listener that stands for each of the script's. */
const adapters = new WeakMap<Listener, Listener>();

function listen(port: Port, type: string, listener: Listener, once: boolean): Port {
  if (typeof listener !== 'function') throw new TypeError('The listener must be a function.');
  const adapter =
    adapters.get(listener) ??
    function (this: unknown, event: unknown): unknown {
      const { type, data } = event as { type: string; data: unknown };
      return listener.call(this, type === 'message' ? data : event);
    };
  adapters.set(listener, adapter);
  port.addEventListener(type, adapter, { once });
  if (type === 'message') port.start();
  return port;
}

function on(this: Port, type: string, listener: Listener): Port {
  return listen(this, type, listener, false);
}

function once(this: Port, type: string, listener: Listener): Port {
  return listen(this, type, listener, true);
}

function off(this: Port, type: string, listener: Listener): Port {
  this.removeEventListener(type, adapters.get(listener) ?? null);
  return this;
}

export function addEmitterMethods(prototype: object): void {
  const methods = { on, once, off, addListener: on, removeListener: off };
  for (const [name, value] of Object.entries(methods)) {
    Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
  }
}
