/** What `exercise` imports. */
export const MODULES = {
  'a.js':
    'export * from "./b.cjs"; export { default as c } from "./c.json"; export const url = import.meta.url',
  'b.cjs': 'exports.typed = require("./d.ts").twice(4); exports.where = require.resolve("./d.ts")',
  'c.json': '{"list":[1,2]}',
  'd.ts': 'enum E { A = 2 } export function twice(n: number): number { return n * E.A }',
  'later.js': 'export const late = await 5',
  'bad.js': 'export let = ;',
  'bad.ts': 'let a: = 1',
};

/**
 * Runs in a tenant, and returns a function that uses every API and gives the results as text. It
 * saves the language's globals, and leaves the runtime's to load when they are used.
 */
export function exercise() {
  'use strict';
  const { Array, BigInt, Date, Error, Map, Object, Promise, Set } = globalThis;
  const { ArrayBuffer, Function, String, SyntaxError, TypeError, Uint8Array } = globalThis;
  const web = globalThis;

  /** A description of `value`, which must be made of this realm's objects. */
  function show(value) {
    if (Object(value) !== value) return String(value);
    if (!Object.prototype.isPrototypeOf.call(Object.prototype, value)) return 'FOREIGN';
    if (value instanceof Error) return `${value.name}: ${value.message}`;
    if (value instanceof ArrayBuffer) return show(new Uint8Array(value));
    if (value instanceof Uint8Array)
      return `<${value.join()}>${value.buffer instanceof ArrayBuffer}`;
    if (value instanceof Map) return `Map${show([...value])}`;
    if (Array.isArray(value)) return `[${value.map(show).join()}]`;
    if (value instanceof Function) return 'function';
    return `{${Object.keys(value)
      .map((key) => `${key}:${show(value[key])}`)
      .join()}}`;
  }

  async function failure(action, type = TypeError) {
    try {
      await action();
      return 'UNTHROWN';
    } catch (error) {
      return error instanceof type ? show(error) : `FOREIGN ${show(error)}`;
    }
  }

  const utf8 = (text) => new web.TextEncoder().encode(text);

  async function drain(stream) {
    const chunks = [];
    for (let reader = stream.getReader(), step; !(step = await reader.read()).done;) {
      chunks.push(step);
    }
    return chunks;
  }

  const source = (...chunks) =>
    new web.ReadableStream({
      async pull(to) {
        if (chunks.length > 0) to.enqueue(chunks.shift());
        else to.close();
      },
    });

  const uses = {
    async timers() {
      const order = [];
      web.clearTimeout(web.setTimeout(() => order.push('cleared')));
      web.queueMicrotask(() => order.push('job'));
      order.push(await new Promise((done) => web.setTimeout(done, 1, 'timer')));
      return [order, typeof web.performance.now(), web.self === web];
    },

    async host() {
      const result = await web.later({ a: [1, { b: 2 }] }, 'x');
      return [result, web.now([3], new Map([[1, 2]])), await failure(() => web.refuse(), Error)];
    },

    console() {
      const { console } = web;
      console.log('%s and %d%%', 'a', 1.5, { b: [1, , 'c\n'], d: new Map([[1, new Set([2n])]]) }); // eslint-disable-line no-sparse-arrays
      console.group('group');
      console.warn(/a/gi, new Date(0), Uint8Array.of(1), show, Object(BigInt(1)), 'x\ny');
      console.groupEnd();
      console.count();
      console.countReset();
      console.assert(false, { error: new TypeError('inner') });
      console.trace('here');
    },

    async modules() {
      const { typed, where, c, url } = await import('a.js');
      const { late } = await import('later.js');
      return [
        [typed, where, c, url, late],
        await failure(async () => void (await import('bad.js')), SyntaxError),
        await failure(async () => void (await import('bad.ts')), SyntaxError),
        await failure(async () => void (await import('none.js')), Error),
      ];
    },

    async base() {
      const buffer = new ArrayBuffer(2);
      return [
        web.atob(web.btoa('é\0')),
        web.structuredClone({ map: new Map([[1, [2]]]), buffer }, { transfer: [buffer] }),
        buffer.byteLength,
        new web.DOMException('m', 'AbortError').code,
        await failure(() => web.atob('a'), web.DOMException),
        await failure(() => web.structuredClone(show), web.DOMException),
      ];
    },

    async encoding() {
      const decoder = new web.TextDecoder();
      const euro = utf8('€');
      return [
        new web.TextEncoder().encodeInto('é😀', new Uint8Array(5)),
        decoder.decode(euro),
        decoder.decode(euro.subarray(0, 2), { stream: true }) + decoder.decode(euro.subarray(2)),
        new web.TextDecoder('shift_jis').decode(Uint8Array.of(0x82, 0xa0)),
        await failure(() =>
          new web.TextDecoder('utf-8', { fatal: true }).decode(Uint8Array.of(255)),
        ),
      ];
    },

    async url() {
      const url = new web.URL('../b c?x=1&x=%C3%A9#h', 'https://Bücher.example:443/a/z/');
      url.searchParams.append('q', 'a b');
      url.port = 8;
      const other = new web.URL('http://u:p@[::1]:8/a?c=1&b=2&c=3&d#h');
      const { searchParams } = other;
      const first = searchParams.get('c');
      searchParams.set('c', 4);
      searchParams.delete('d');
      searchParams.sort();
      const visited = [];
      new web.URLSearchParams([['a', 1]]).forEach((...args) => visited.push(args));
      return [
        [url.href, url.origin, url.searchParams.getAll('x'), url.searchParams.entries().next()],
        [[...new web.URLSearchParams({ a: 1 })], visited, web.URL.parse('no'), url.searchParams],
        [first, searchParams.has('b', 2), searchParams.size, other.search, other.hash, other.port],
        [other.username, other.password, other.hostname, other.pathname, other.protocol],
        await failure(() => new web.URL('no')),
      ];
    },

    async events() {
      const controller = new web.AbortController();
      const any = web.AbortSignal.any([controller.signal]);
      const target = new web.EventTarget();
      const seen = [];
      target.addEventListener('x', (event) => seen.push(event.type), { signal: any });
      target.addEventListener('x', { handleEvent: () => seen.push('once') }, { once: true });
      target.dispatchEvent(new web.Event('x'));
      any.onabort = () => seen.push(any.reason);
      controller.abort();
      target.dispatchEvent(new web.Event('x'));
      const timeout = web.AbortSignal.timeout(1);
      await new Promise((done) => (timeout.onabort = () => done()));
      return [seen, timeout.reason];
    },

    async crypto() {
      const { crypto } = web;
      const { subtle } = crypto;
      const hmac = { name: 'HMAC', hash: 'SHA-256' };
      const key = await subtle.importKey('jwk', { kty: 'oct', k: 'a2V5' }, hmac, true, [
        'sign',
        'verify',
      ]);
      const mac = await subtle.sign('HMAC', key, utf8('text'));
      return [
        [
          mac,
          await subtle.verify('HMAC', key, mac, utf8('text')),
          await subtle.exportKey('jwk', key),
        ],
        [await subtle.exportKey('raw', key), await subtle.digest('SHA-1', utf8('abc'))],
        [await subtle.generateKey(hmac, false, ['sign']), crypto.randomUUID().length],
        crypto.getRandomValues(new Uint8Array(9)).length,
        await failure(() => subtle.digest('MD5', mac), web.DOMException),
      ];
    },

    async streams() {
      const written = [];
      const [left, right] = source('a\ud83d', '\ude00').tee();
      const piped = left
        .pipeThrough(new web.TextEncoderStream())
        .pipeThrough(new web.TextDecoderStream())
        .pipeThrough(new web.TransformStream({ transform: (text, to) => to.enqueue({ text }) }))
        .pipeTo(
          new web.WritableStream(
            { write: (chunk) => void written.push(chunk) },
            new web.CountQueuingStrategy({ highWaterMark: 2 }),
          ),
        );
      await piped;
      for await (const chunk of right) written.push(chunk.length);
      const [bytes, copy] = new web.Response('bytes').body.tee();
      const signal = web.AbortSignal.abort();
      const aborted = () => source(1).pipeTo(new web.WritableStream(), { signal });
      return [
        [written, piped instanceof Promise, await drain(web.ReadableStream.from([1, 2]))],
        [await bytes.getReader({ mode: 'byob' }).read(new Uint8Array(3)), await drain(copy)],
        await failure(aborted, web.DOMException),
      ];
    },

    async http() {
      const headers = new web.Headers([
        ['B', ' 1 '],
        ['set-cookie', 'x'],
      ]);
      headers.append('b', '2');
      const request = new web.Request(`${web.origin}/echo`, {
        method: 'post',
        headers,
        body: new web.URLSearchParams({ a: 'é' }),
      });
      const copy = request.clone();
      const response = await web.fetch(request);
      const signal = web.AbortSignal.abort();
      return [
        [[...headers], [...new web.Headers(headers).keys()], headers.getSetCookie()],
        [copy.method, await copy.bytes(), response.status, response.headers.get('x-answer')],
        [await response.clone().json(), await response.arrayBuffer()],
        await new web.Response(source(utf8('a'), utf8('b'))).text(),
        web.Response.redirect('https://a.example').headers.get('location'),
        await failure(() => web.fetch(web.origin, { signal }), web.DOMException),
        await failure(() => headers.set('a b', '1')),
      ];
    },
  };

  return async () => {
    let text = '';
    for (const name of Object.keys(uses)) text += `${name} ${show(await uses[name]())}\n`;
    return text;
  };
}
