// Programs whose results are the same in a tenant and in Node 20 to 26. Each gets a `require` for the
// built-in modules, and `failure`, which describes what an action throws.
export const PROGRAMS = {
  buffer(require, failure) {
    const { transcode, isUtf8, isAscii, Blob: theirs } = require('buffer');
    const numbers = Buffer.alloc(24);
    numbers.writeDoubleBE(Math.PI);
    numbers.writeBigInt64LE(-5n, 8);
    numbers.writeUIntBE(0x123456, 16, 3);
    const long = Buffer.from(Array.from({ length: 256 }, (_, i) => i));
    return [
      [numbers.toString('hex'), numbers.readDoubleBE(), numbers.readInt16LE(8)],
      [Buffer.alloc(7, 'é€').toJSON(), Buffer.alloc(5, 'YWI=', 'base64').toString()],
      [Buffer.concat([numbers, long], 30).length, Buffer.isBuffer(long.subarray(3))],
      [long.swap16().swap32().swap64().toString('base64url'), long.compare(numbers, 1, 5, 2, 9)],
      [transcode(Buffer.from('é€'), 'utf8', 'latin1').toString('hex'), isUtf8(long), isAscii(long)],
      [theirs === Blob, Buffer === require('buffer').Buffer, require('util').inspect(numbers)],
      failure(() => Buffer.from(1)),
      failure(() => numbers.readUInt32LE(22)),
      failure(() => numbers.toString('utf9')),
      failure(() => Buffer.alloc(2, 'zz', 'hex')),
    ];
  },

  async events(require, failure) {
    const EventEmitter = require('events');
    const seen = [];
    const emitter = new EventEmitter().once('a', (x) => seen.push(x));
    emitter.prependListener('a', () => seen.push('first'));
    setImmediate(() => [1, 2].forEach((x) => emitter.emit('a', x)));
    seen.push(await EventEmitter.once(emitter, 'a'));
    const [target, listener] = [new EventTarget(), () => {}];
    target.addEventListener('b', listener);
    EventEmitter.setMaxListeners(3, target);
    const signal = AbortSignal.abort();
    return [
      seen,
      EventEmitter.getEventListeners(target, 'b')[0] === listener,
      EventEmitter.getMaxListeners(target),
      failure(() => emitter.emit('error', 7)),
      await EventEmitter.once(emitter, 'c', { signal }).catch((error) => error.code),
      process instanceof EventEmitter,
    ];
  },

  async stream(require) {
    const { Readable, Transform, Writable, PassThrough } = require('stream');
    const { pipeline } = require('stream/promises');
    const { json, text } = require('stream/consumers');
    const written = [];
    await pipeline(
      Readable.from(['a', 'b']),
      new Transform({ transform: (chunk, _, done) => done(null, `${chunk}!`) }),
      async function* (source) {
        for await (const chunk of source) yield* String(chunk);
      },
      new Writable({ write: (chunk, _, done) => done(void written.push(String(chunk))) }),
    );
    const broken = new Readable({ read: () => broken.destroy(new Error('broken')) });
    const lines = require('readline').createInterface({ input: Readable.from(['a\r\nb', 'c\nd']) });
    for await (const line of lines) written.push(line);
    return [
      written,
      await pipeline(broken, new PassThrough()).catch((error) => error.message),
      await json(Readable.from(['[1,', '2]'])),
      await text(Readable.from([1, 2, 3]).map(String)),
    ];
  },

  async 'streams of both kinds'(require) {
    const { Readable, Writable, isDisturbed, isErrored, isReadable } = require('stream');
    const { finished, pipeline } = require('stream/promises');
    const { text } = require('stream/consumers');
    const web = Readable.toWeb(Readable.from([Buffer.from('ab')]));
    const state = () => [isReadable(web), isDisturbed(web), isErrored(web)];
    const results = [web instanceof ReadableStream, state()];
    const closed = finished(web);
    results.push(await new Response(web).text(), await closed, state());
    const sink = new WritableStream({ write: (chunk) => void results.push(String(chunk)) });
    await pipeline(Readable.from(['c']), Writable.fromWeb(sink));
    results.push(await text(Readable.fromWeb(new Blob(['d']).stream())));
    return [results, require('stream/web').TransformStream === TransformStream];
  },

  async util(require, failure) {
    const util = require('util');
    const options = { n: { type: 'string', short: 'n' }, v: { type: 'boolean' } };
    const kinds = [new Map().keys(), async () => {}, Object(1n), new Proxy({}, {}), new Date(0)];
    const tests = ['MapIterator', 'AsyncFunction', 'BoxedPrimitive', 'Proxy', 'Date', 'KeyObject'];
    return [
      util.format('%s %d %j %o', 'a', 1.5, { b: 1 }, 'c'),
      await util.promisify((x, done) => done(null, x + 1))(1),
      await util.promisify(setTimeout)(1, 'later'),
      await new Promise((resolve) => util.callbackify(async () => 2)((_, x) => resolve(x))),
      { ...util.parseArgs({ args: ['-n', '3', '--v'], options }).values },
      { ...util.parseEnv('# a\nA=1 # one\nexport B="x\\ny"\nC=\'a # b\'\nD=\n') },
      kinds.map((value) => tests.filter((name) => util.types[`is${name}`](value))),
      [util.getSystemErrorName(-2), String(new util.MIMEType('TEXT/html; A="b"'))],
      [util.TextEncoder === TextEncoder, util.isDeepStrictEqual(new Set([{}]), new Set([{}]))],
      failure(() => util.inherits({}, null)),
    ];
  },

  assert(require, failure) {
    const assert = require('assert');
    const code = (action) => failure(action)?.[1];
    return [
      failure(() => assert.ok(String(')') === '(')),
      failure(() => assert.equal(1, 2)),
      failure(() => assert.throws(() => {})),
      code(() => assert.deepEqual({ a: [1] }, { a: ['1'] })),
      code(() => require('assert/strict').deepEqual({ a: [1] }, { a: ['1'] })),
      code(() => assert.deepStrictEqual(Buffer.from('a'), Buffer.from('b'))),
    ];
  },

  'path, url and querystring'(require, failure) {
    const [path, url, query] = ['path', 'url', 'querystring'].map((id) => require(id));
    const full = new URL('https://u:p@xn--mnchen-3ya.de/a?b#c');
    return [
      [
        path.relative('/a/b', '/a/c/d'),
        path.parse('/a/b.tar.gz'),
        path.win32.join('C:', 'a', '..'),
      ],
      [{ ...url.parse('http://münchen.de:8/a b?c=1#d') }, url.resolve('/a/b', '../c')],
      [url.format(full, { unicode: true, auth: false }), { ...url.urlToHttpOptions(full) }],
      [url.pathToFileURL('/a b#?').href, url.fileURLToPath('file:///a%20b'), url.URL === URL],
      ['é.com', 'a', 'a b', ''].map((name) => url.domainToASCII(name)),
      [url.domainToUnicode('xn--9ca.com'), { ...query.parse('a=1&a=%zz&b') }],
      failure(() => url.fileURLToPath('http://a/')),
      failure(() => path.join(1)),
    ];
  },

  async timers(require, failure) {
    const { setTimeout: sleep, setInterval: ticks } = require('timers/promises');
    const order = [];
    await new Promise((resolve) => {
      setImmediate(() => {
        clearTimeout(+setTimeout(() => order.push('cleared by number'), 1));
        clearImmediate(setImmediate(() => order.push('cleared')));
        setImmediate(resolve, order.push('first'));
        Promise.resolve().then(() => order.push('job'));
        process.nextTick((word) => order.push(word), 'tick');
      });
    });
    let count = 0;
    const again = await new Promise((resolve) => {
      setTimeout(function () {
        if (++count < 3) this.refresh();
        else resolve(this);
      }, 1);
    });
    const moved = setTimeout(() => order.push('cleared after a refresh'), 1);
    const number = +moved;
    moved.refresh();
    clearTimeout(number);
    for await (const word of ticks(1, 'interval')) if (order.push(word) > 4) break;
    const controller = new AbortController();
    const aborted = sleep(1e6, 0, controller).catch((error) => error.name);
    controller.abort();
    return [
      [order, count, again.constructor.name, again.unref().hasRef(), await aborted],
      failure(() => setTimeout('code')),
    ];
  },

  async async_hooks(require) {
    const { AsyncLocalStorage, AsyncResource } = require('async_hooks');
    const [a, b] = [new AsyncLocalStorage(), new AsyncLocalStorage()];
    const both = () => [a.getStore(), b.getStore()];
    const through = (start) => new Promise((resolve) => start(() => resolve(both())));
    const job = (name) =>
      a.run(name, async () => {
        const bound = AsyncResource.bind(both);
        const starts = [setTimeout, setImmediate, process.nextTick, queueMicrotask];
        const seen = await b.run('inner', () => Promise.all(starts.map(through)));
        return [
          seen,
          both(),
          a.exit(both),
          a.run('other', bound),
          AsyncLocalStorage.snapshot()(both),
        ];
      });
    return [await Promise.all([job(1), job(2)]), both()];
  },

  'the rest'(require, failure) {
    const [http, net, channels] = ['http', 'net', 'diagnostics_channel'].map((id) => require(id));
    const heard = [];
    const listener = (message) => heard.push(message);
    channels.subscribe('test', listener);
    channels.channel('test').publish(1);
    channels.unsubscribe('test', listener);
    const { Console } = require('console');
    const write = (chunk, _, done) => done(void heard.push(String(chunk)));
    new Console(new (require('stream').Writable)({ write })).log('%d', 2, { a: 1 });
    class Agent extends require('https').Agent {}
    return [
      [heard, http.STATUS_CODES[404], http.METHODS.includes('PATCH'), new Agent().defaultPort],
      ['1.2.3.4', '::1', '1.2.3'].map((text) => net.isIP(text)),
      [require('os').EOL, require('os').constants.signals.SIGINT, require('constants').ENOENT],
      [require('perf_hooks').performance === performance, require('worker_threads').isMainThread],
      [Object.prototype.toString.call(process), global === globalThis, require('tty').isatty(99)],
      failure(() => http.validateHeaderName('a b')),
    ];
  },
};

export function failure(action) {
  try {
    return void action();
  } catch (error) {
    return [error.name, error.code, error.message, error.stack.split(':')[0]];
  }
}
