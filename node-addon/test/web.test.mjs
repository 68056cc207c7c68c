// The web's globals. Most are checked against Node's own.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { assertSealed } from './sealed/support.mjs';
import { onOneBackend } from './support.mjs';

const HELPERS = `
  const hex = (data) => Array.from(new Uint8Array(data), (byte) => byte.toString(16)).join(' ');
  const utf8 = (text) => new TextEncoder().encode(text);
  const failure = async (action) => { try { await action(); return 'none' } catch (error) { return error.name } };`;

const AS_IN_NODE = {
  timers: `const order = [];
    await new Promise((done) => {
      clearTimeout(setTimeout(() => order.push('cleared')));
      let left = 2;
      const id = setInterval(() => { order.push('tick'); if (!--left) { clearInterval(id); done() } }, 1);
      queueMicrotask(() => order.push('job'));
    });
    return [order, await new Promise((r) => setTimeout((a, b) => r(a + b), 1, 2, 3)), await failure(() => setTimeout('x'))]`,
  URL: `const url = new URL('../b c?x=1&y=%C3%A9#h', 'https://Bücher.example:443/a/z/');
    url.searchParams.append('q', 'a b&');
    return [url.href, url.origin, [...url.searchParams], URL.canParse('no'), URL.name, await failure(() => new URL('no'))]`,
  encoding: `const stream = new TextDecoder(), euro = utf8('€');
    return [hex(utf8('é😀\\ud800')), { ...new TextEncoder().encodeInto('é😀', new Uint8Array(5)) },
      new TextDecoder().decode(Uint8Array.of(0xef, 0xbb, 0xbf, 65, 0xff, 0xe2, 0x82)), new TextDecoder().decode(),
      stream.decode(euro.subarray(0, 2), { stream: true }) + stream.decode(euro.subarray(2)),
      new TextDecoder('shift_jis').decode(Uint8Array.of(0x82, 0xa0)), new TextDecoder('utf-16').encoding,
      await failure(() => new TextDecoder('utf-8', { fatal: true }).decode(Uint8Array.of(0xff))),
      await failure(() => new TextDecoder('none'))]`,
  base64: `return [btoa('é\\0a'), atob(' 6QBh\\n'), atob('YQ'), await failure(() => btoa('€')), await failure(() => atob('a'))]`,
  structuredClone: `const value = { map: new Map([[1, 2n]]), buffer: new ArrayBuffer(4) }; value.self = value;
    const copy = structuredClone(value, { transfer: [value.buffer] });
    return [copy.self === copy, copy.map, copy.buffer.byteLength, value.buffer.byteLength, await failure(() => structuredClone(() => {})),
      new DOMException('m', 'DataCloneError').code, new DOMException('m', 'AbortError').code]`,
  events: `const controller = new AbortController(), seen = [], any = AbortSignal.any([controller.signal]);
    controller.signal.onabort = (event) => seen.push(event.type);
    any.addEventListener('abort', () => seen.push(any.reason));
    controller.abort('why'); controller.abort('again');
    const timeout = AbortSignal.timeout(1);
    await new Promise((r) => setTimeout(r, 30));
    return [seen, timeout.reason.name, await failure(() => AbortSignal.abort().throwIfAborted()),
      await failure(() => new AbortSignal()), any instanceof EventTarget]`,
  DOMException: `class Own extends DOMException {}
    const error = new DOMException('m', 'TimeoutError'), own = new Own(), caused = new DOMException('m', { name: 'N', cause: 1 });
    return [error instanceof Error, String(error), error.stack.split('\\n')[0], Object.keys(error), error.code, error.TIMEOUT_ERR,
      own instanceof Own, own.name, own.message, caused.name, caused.cause, await failure(() => DOMException.prototype.name)]`,
  'marks and measures': `performance.mark('b', { startTime: 5, detail: { n: 1 } }); performance.mark('a', { startTime: 2 });
    const observed = new Promise((resolve) => new PerformanceObserver((list, observer) => {
      observer.disconnect(); resolve(list.getEntries().map(({ name }) => name));
    }).observe({ entryTypes: ['measure'] }));
    const measures = [performance.measure('m', 'a', 'b'), performance.measure('n', { end: 'b', duration: 1 })];
    const marks = performance.getEntriesByType('mark');
    performance.clearMarks('a');
    return [[...marks, ...measures].map((entry) => entry.toJSON()), await observed, performance.getEntriesByName('a').length,
      await failure(() => performance.measure('x', 'a')), await failure(() => performance.mark('x', { startTime: -1 }))]`,
  crypto: `const { subtle } = crypto, out = [];
    for (const hash of ['SHA-1', 'sha-256', 'SHA-384', 'SHA-512']) {
      const key = await subtle.importKey('raw', utf8('key'), { name: 'HMAC', hash }, true, ['sign', 'verify']);
      const mac = await subtle.sign('HMAC', key, utf8('text'));
      out.push(hex(await subtle.digest(hash, utf8('abc'))), hex(mac), await subtle.exportKey('jwk', key),
        await subtle.verify('HMAC', key, mac, utf8('text')), await subtle.verify('HMAC', key, mac, utf8('Text')),
        await subtle.verify('HMAC', key, mac.slice(0, 8), utf8('text')));
    }
    const made = await subtle.generateKey({ name: 'HMAC', hash: 'SHA-256' }, false, ['sign']);
    return [out, made.algorithm.length, await failure(() => subtle.verify('HMAC', made, utf8(''), utf8(''))),
      await failure(() => subtle.digest('MD5', utf8(''))), await failure(() => crypto.getRandomValues(new Float32Array(1))),
      await failure(() => crypto.getRandomValues(new Uint8Array(65537))),
      new Set(crypto.getRandomValues(new Uint8Array(65536))).size,
      /^[\\da-f]{8}-[\\da-f]{4}-4[\\da-f]{3}-[89ab][\\da-f]{3}-[\\da-f]{12}$/.test(crypto.randomUUID())]`,
  streams: `const chunks = [];
    await new Response('héllo').body.pipeThrough(new TextDecoderStream())
      .pipeThrough(new TransformStream({ transform: (text, to) => to.enqueue(text.toUpperCase()) }))
      .pipeTo(new WritableStream({ write: (text) => void chunks.push(text) }));
    const source = () => new ReadableStream({ start(to) { to.enqueue('a'); to.enqueue('b'); to.close() } });
    for await (const chunk of source()) chunks.push(chunk);
    return [chunks, await new Response(source().pipeThrough(new TextEncoderStream())).text()]`,
  Headers: `const headers = new Headers([['B', ' 1 '], ['a', '2'], ['b', '3'], ['Set-Cookie', 'x'], ['set-cookie', 'y']]);
    return [[...headers], headers.get('none'), headers.getSetCookie(), [...new Headers(headers).keys()],
      await failure(() => headers.set('a b', '1')), await failure(() => headers.set('a', '1\\n2'))]`,
  'the changing of Headers': `const headers = new Headers({ a: '1', ab: '2', B: 'a:3', c: '' }), copy = new Headers(headers);
    headers.append('A', '4'); headers.append('b', '5');
    const joined = [headers.get('a'), headers.get('c'), headers.has('c'), headers.has('3')];
    headers.set('a', { toString: () => (headers.append('d', '6'), '7') }); headers.delete('b');
    class Other extends Headers { *[Symbol.iterator]() { yield ['x', 'y'] } }
    return [joined, [...headers], [...copy], [...new Headers(new Other())], [...new Headers(new Map([['m', 1]]))],
      await failure(() => headers.get('')), await failure(() => headers.has('a:')), await failure(() => new Headers(null)),
      await failure(() => Response.error().headers.set('a', '1')), await failure(() => Response.error().clone().headers.delete('a'))]`,
  bodies: `const texts = [];
    for (const body of ['\\ufeffa\\ud800', '', 7, utf8('\\ufeffé'), utf8('abc').subarray(1)]) {
      texts.push(await new Response(body).text(), hex(await new Response(body).arrayBuffer()), new Response(body).headers.get('content-type'));
    }
    const first = new Response('moved'), second = new Response(first.body, first), before = first.bodyUsed;
    const taken = new Response('x'), bytes = utf8('ab'), copied = new Response(bytes), empty = new Response('');
    await taken.text(); bytes[0] = 0;
    const reader = new Response('abc').body.getReader({ mode: 'byob' }), next = async () => (await reader.read(new Uint8Array(2))).value.length;
    return [texts, before, second.body === first.body, await second.text(), first.bodyUsed, await failure(() => first.text()),
      taken.body.locked, await failure(() => taken.clone()), await failure(() => new Response(taken.body)), await copied.text(),
      await empty.text(), empty.bodyUsed, [await next(), await next(), await next()], await failure(() => Response.json(1, { status: 204 }))]`,
  Request: `const request = new Request('https://a.example/x', { method: 'post', body: new URLSearchParams({ a: 'é' }) });
    const copy = request.clone(), moved = new Request(request, { headers: { x: '1' } });
    return [copy.method, copy.url, [...copy.headers], await copy.text(), request.bodyUsed, await moved.text(), copy.signal.aborted,
      await failure(() => copy.text()), await failure(() => new Request('https://a.example', { body: 'x' })), await failure(() => new Request('/x'))]`,
  Response: `const response = Response.json({ a: 1 }, { status: 404 }), copy = response.clone(), read = new Response('x');
    const before = read.body.locked || read.bodyUsed;
    await read.body.getReader().read();
    return [response.ok, [...response.headers], await response.json(), hex(await copy.arrayBuffer()), before, read.bodyUsed,
      new Response().body, await new Response().text(), Response.redirect('https://a.example').headers.get('location'), Response.error().type,
      await failure(() => new Response('x', { status: 204 })), await failure(() => new Response('', { status: 99 })), String(copy)]`,
};

onOneBackend(({ create, isolation }) => {
  for (const [name, body] of Object.entries(AS_IN_NODE)) {
    it(`has ${name} as Node does`, async () => {
      const source = `(async () => { ${HELPERS} ${body} })()`;
      assert.deepEqual(await create().eval(source), await (0, eval)(source));
    });
  }

  it('has a coarse clock that goes forward', async () => {
    const [first, second] = await create().eval(`const start = performance.now();
      new Promise((resolve) => setTimeout(() => resolve([start, performance.now()]), 20))`);
    assert.ok(first > 0);
    assert.ok(second - first >= 19.8);
    assert.match(String(second), /^\d+(\.\d)?$/);
  });

  it('has a QuotaExceededError that is a DOMException', () => {
    const tenant = create();
    const fields = tenant.evalSync(`const error = new QuotaExceededError('m', { quota: 2 });
      [error instanceof DOMException, error.name, error.code, error.quota, error.requested]`);
    assert.deepEqual(fields, [true, 'QuotaExceededError', 22, 2, null]);
    const tooLittle = "new QuotaExceededError('m', { quota: 2, requested: 1 })";
    assert.throws(() => tenant.evalSync(tooLittle), { name: 'RangeError' });
  });

  it('fires a timer at once whose delay has more than 31 bits', async () => {
    const wait = 'new Promise((resolve) => setTimeout(resolve, 2 ** 31, 1))';
    assert.equal(await create().eval(wait), 1);
  });

  it("has a navigator that follows the tenant's locale, and tells nothing of the host", () => {
    const read = '[navigator.language, navigator.languages]';
    const base = create({ locale: 'de-CH' });
    assert.deepEqual(base.evalSync(read), ['de-CH', ['de-CH']]);
    if (isolation === 'spaces') {
      const clone = create({ snapshot: base.snapshot(), locale: 'ja' });
      assert.deepEqual(clone.evalSync(read), ['ja', ['ja']]);
    }
    const rest =
      '[navigator.language, navigator.userAgent, navigator.platform, navigator.hardwareConcurrency]';
    assert.deepEqual(create().evalSync(rest), ['en-US', 'Donky', '', 1]);
  });

  it('has a timeline, a navigator and streams whatever a script has replaced', async () => {
    const use = async () => {
      const observed = new Promise((resolve) => {
        const observer = new PerformanceObserver((list) => {
          observer.disconnect();
          resolve(list.getEntriesByName('m').length);
        });
        observer.observe({ type: 'measure', buffered: true });
      });
      performance.mark('a', { startTime: 1, detail: 'd' });
      const { duration } = performance.measure('m', { start: 'a', end: 3 }).toJSON();
      const seen = [duration, performance.getEntries()[0].detail, await observed];
      performance.clearMarks();
      performance.clearMeasures('m');
      const { value } = await ReadableStream.from('x').values().next();
      return [...seen, value, navigator.languages[0], performance.now() >= 0].join();
    };
    const parts = ['navigator', 'performance', 'user-timing'];
    assert.equal(await assertSealed(create, parts, use), '2,d,1,x,en-US,true');
  });

  it('lets a script replace some globals, and use the others', () => {
    const tenant = create();
    assert.equal(
      tenant.evalSync(
        'class Event {}; var Headers = 1; function atob() { return 2 }; Headers + atob()',
      ),
      3,
    );
    assert.equal(tenant.evalSync('new URL("https://é.example").host'), 'xn--9ca.example');
    assert.equal(tenant.evalSync('AbortSignal.abort().aborted'), true);
  });
});
