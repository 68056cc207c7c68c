// Only a site has these globals. A library that finds `WebSocket` expects to connect out with it.

let installed = false;

/** Their part is loaded when one is first used. The base image for sites has them already. */
export function installWebSockets(): void {
  if (installed) return;
  installed = true;
  for (const name of ['CloseEvent', 'WebSocket', 'WebSocketPair'] as const) {
    const set = (value: unknown): void => {
      // It fails if the script has frozen the global object, and then the getter stays.
      Reflect.defineProperty(globalThis, name, {
        __proto__: null,
        value,
        writable: true,
      } as object);
    };
    const get = (): unknown => {
      const value = engine.use('websocket', name);
      set(value);
      return value;
    };
    Object.defineProperty(globalThis, name, { get, set, configurable: true });
  }
  engine.use('http', 'allowWebSockets')();
}
