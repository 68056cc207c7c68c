// What the tests expect of a browser. The text of these functions runs in a tenant and in Node alike.

/**
 * The global `$host`.
 * @typedef {object} Host
 * @property {(pathname: string) => Uint8Array | undefined} read a file of the suite
 * @property {(name: string, failure: string | null) => void} result
 * @property {() => void} done
 */

/**
 * Runs before testharness.js.
 * @param {Host} host
 * @param {{ href: string, title?: string }} settings
 */
export function prepareScope(host, { href, title }) {
  const scope = /** @type {any} */ (globalThis);
  const location = new URL(href);
  scope.self ??= scope;
  scope.location = location;
  scope.META_TITLE = title;
  scope.GLOBAL = { isWindow: () => false, isWorker: () => false, isShadowRealm: () => false };

  // A page resolves a request's URL against its own. Neither Node nor a tenant has one.
  if (/^\/fetch\/api\/.*\//.test(location.pathname)) {
    const resolve = (/** @type {unknown} */ input) =>
      typeof input === 'string' && !URL.canParse(input) && URL.canParse(input, href)
        ? new URL(input, href).href
        : input;
    scope.Request = new Proxy(Request, {
      construct: (target, args, newTarget) =>
        Reflect.construct(target, args.length > 0 ? args.with(0, resolve(args[0])) : [], newTarget),
    });
  }

  // The suite's files stand in for its server. Only URLs that name no host reach the real fetch().
  const realFetch = fetch;
  /** @type {Record<string, string>} */
  const types = { json: 'application/json', txt: 'text/plain', wasm: 'application/wasm' };
  scope.fetch = async (/** @type {any} */ input, /** @type {RequestInit} */ init = {}) => {
    const url = new URL(input?.url ?? input, href);
    if (['blob:', 'data:'].includes(url.protocol)) return realFetch(input, init);
    init.signal?.throwIfAborted();
    const bytes = url.origin === location.origin && host.read(url.pathname);
    if (!bytes) throw new TypeError(`${url.href} needs a server`);
    const pipe = url.searchParams.get('pipe') ?? '';
    const type =
      /header\(Content-Type,(.*)\)/.exec(pipe)?.[1] ?? types[url.pathname.replace(/.*\./, '')];
    return new Response(bytes, {
      status: Number(/status\((\d+)\)/.exec(pipe)?.[1] ?? 200),
      headers: type === undefined ? {} : { 'content-type': type },
    });
  };
}

/**
 * Runs after testharness.js.
 * @param {Host} host
 */
export function watchHarness(host) {
  const scope = /** @type {any} */ (globalThis);
  // Node has no `error` event to end a file early, so neither side is ended by one.
  scope.setup({ explicit_done: true, allow_uncaught_exception: true });
  scope.add_result_callback((/** @type {any} */ test) =>
    host.result(test.name, test.status === test.PASS ? null : `${test.message}`),
  );
  scope.add_completion_callback(() => host.done());

  // idlharness.js tests the interfaces of one kind of global scope. A worker's is the nearest.
  if (scope.location.pathname.includes('idlharness')) {
    scope.DedicatedWorkerGlobalScope = class {
      static [Symbol.hasInstance] = (/** @type {unknown} */ value) => value === scope;
    };
  }
  // A file ends when nothing is left to wait for, and AbortSignal.timeout() does not count.
  setTimeout(() => {}, 3000);
}
