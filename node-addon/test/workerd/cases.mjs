// What serve-workerd.test.mjs sends to both servers. A case is a request's first line, the body of the
// `fetch` that answers it, and perhaps `headers`, a `body`, and a `late` part that is sent once the
// worker has called `begun()`. If Donky answers in another way on purpose, `differs` names the reason
// and `donky` matches its answer.

export const REASONS = {
  method: "Node's parser refuses a method that it does not know, with 400 in place of 501",
  trace: 'The Fetch standard has no TRACE, which would show a script the credentials',
  star: 'OPTIONS * is for the server, and has no URL to give a site',
  url: 'A URL is checked and normalised, so that it is the one by which the request was routed',
  emptyGet:
    'Code that passes on `request.body` would fail for a GET that only says its length is 0',
  cookie: 'RFC 9113 joins Cookie headers with a semicolon, and cookie parsers need that',
  latin1: 'A header that is not UTF-8 is read as Latin-1, where workerd loses its bytes',
  control: 'RFC 9110 allows no control character in a header',
  size: 'A head may take 64 KiB, and have 1,024 headers',
  expect: 'RFC 9110 lets a server refuse an expectation that it does not know',
  reason: "A status without a text gets Node's name for it",
  twice: 'A body that is compressed already is not compressed again',
  decoded: 'fetch takes Content-Encoding off a body that it has decoded',
  mark: 'The Fetch standard drops a byte order mark from the text of a body',
  mutable: "A client's headers can be changed, as in Node",
  cf: 'There is no Cloudflare network to describe or to steer',
};

/** The cases' code can use these, and `env.origin`. */
export const PRELUDE = `
  const bytes = (text) => new TextEncoder().encode(text);
  const stream = (...parts) => new ReadableStream({
    pull: (controller) => parts.length ? controller.enqueue(parts.shift()) : controller.close() });
  const fixed = (length, text) => {
    const { readable, writable } = new FixedLengthStream(length);
    stream(bytes(text)).pipeTo(writable).catch(() => {});
    return readable;
  };
  const points = (text) => [...text].map((each) => each.codePointAt(0).toString(16)).join(' ');
  const outcome = async (action) => { try { return await action() } catch (error) { return error.name } };
  const json = (...values) => Response.json(values);`;

const SHOW = `return json(request.method, request.url,
  [...request.headers].filter(([name]) => !/^(case|cf-connecting-ip|x-forwarded-.*|x-real-ip)$/.test(name)),
  request.body && await request.text())`;
const CHUNKED = 'Transfer-Encoding: chunked';
const sized = (body) => ({ headers: [`Content-Length: ${body.length}`], body });
const chunk = (text) => `${text.length.toString(16)}\r\n${text}\r\n`;
const END = '0\r\n\r\n';
const respond = (body, init = {}) => `return new Response(${body}, ${JSON.stringify(init)})`;
const saying = (name, value) => ({ headers: { [name]: value } });
const differs = (reason, donky) => ({ differs: reason, donky });

const methods = [
  ...['GET', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS', 'PURGE', 'PROPFIND', 'REPORT'].flatMap(
    (method) => [
      [`${method} /`, SHOW],
      [`${method} /a/b?c=d`, SHOW, sized('body')],
    ],
  ),
  ['POST /', SHOW, sized('')],
  ['GET /', SHOW, { ...sized(''), ...differs('emptyGet', /null\]"/) }],
  ['GET /', SHOW, { headers: [CHUNKED], body: chunk('body') + END }],
  [
    'GET /',
    'return json(await request.clone().text(), await new Request(request).text())',
    sized('a'),
  ],
  ['GET /', 'return json(await new Request(env.origin, request).text())', sized('a')],
  ['GET /', `return json(await outcome(() => new Request(env.origin, { body: 'a' })))`],
  ['HEAD /', 'return new Response(null, { headers: { x: await request.text() } })', sized('a')],
  ['BREW /', SHOW, differs('method', /400 Bad/)],
  ['TRACE /', SHOW, differs('trace', /501 Not/)],
  ['OPTIONS *', SHOW, differs('star', /404 Not/)],
  ['GET /a/../b', SHOW, differs('url', /a.localhost\/b/)],
  ['GET /\xc3\xa9', SHOW, differs('url', /400 Bad/)],
  ['POST / HTTP/1.0', SHOW, sized('body')],
  ['GET / HTTP/1.0', respond(`stream(bytes('a'), bytes('b'))`)],
];

const BODIES = ['null', `''`, `'é'`, `'x'.repeat(70000)`, `bytes('ab')`, `new Blob(['ab'])`];
const lengths = ['GET /', 'HEAD /'].flatMap((line) => [
  ...[...BODIES, `stream(bytes('ab'))`, `fixed(2, 'ab')`].flatMap((body) => [
    [line, respond(body)],
    [line, respond(body, saying('content-length', '5'))],
  ]),
  [line, 'return fetch(env.origin, request)'],
  [line, 'const got = await fetch(env.origin, request); return new Response(got.body, got)'],
  [line, `return fetch(env.origin + '/chunked', request)`],
  ...[204, 205, 304].flatMap((status) => [
    [line, respond('null', { status })],
    [line, respond(`''`, { status })],
    [line, `return json(await outcome(() => new Response('a', { status: ${status} })))`],
  ]),
]);

const statuses = [
  ...[201, 404, 503].map((status) => ['GET /', respond(`'a'`, { status })]),
  ...['Fine', 'é €'].map((statusText) => ['GET /', respond('null', { statusText })]),
  [
    'GET /',
    `return json(new Response('', { statusText: '€' }).statusText, new Response().statusText)`,
  ],
  ['GET /', respond('null', { status: 304, ...saying('content-length', '5') })],
  ['GET /', respond('null', { status: 299 }), differs('reason', /299 unknown/)],
  ['GET /', respond('null', { status: 404, statusText: '' }), differs('reason', /404 Not Found/)],
  ['GET /', `return Response.redirect('http://b.example/é', 307)`],
];

const POINTS = `return json(points(request.headers.get('x')), points(new Map(request.headers).get('x')))`;
const headers = [
  [
    'GET /',
    SHOW,
    { headers: ['X: 1', 'x: 2', 'Set-Cookie: a', 'Set-Cookie: b', 'E:', 'S:  v \t'] },
  ],
  ['GET /', SHOW, { headers: ['Cookie: a=1', 'Cookie: b=2'], ...differs('cookie', /a=1; b=2/) }],
  ['GET /', SHOW, { headers: [`X: ${'x'.repeat(60_000)}`] }],
  ['GET /', SHOW, { headers: Array(1000).fill('X: 1') }],
  ['GET /', SHOW, { headers: [`X: ${'x'.repeat(66_000)}`], ...differs('size', /431 /) }],
  ['GET /', SHOW, { headers: Array(1100).fill('X: 1'), ...differs('size', /431 /) }],
  ['GET /', SHOW, { headers: ['X: \x01'], ...differs('control', /400 Bad/) }],
  ['GET /', SHOW, { headers: ['Expect: more'], ...differs('expect', /417 /) }],
  ['POST /', SHOW, { headers: ['Expect: 100-continue', 'Content-Length: 1'], body: 'a' }],
  ['GET /', POINTS, { headers: ['X: \xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80 \xef\xbf\xbd'] }],
  ['GET /', POINTS, { headers: ['X: \xef\xbb\xbfa'] }],
  ['GET /', POINTS, { headers: ['X: \xe9'], ...differs('latin1', /e9/) }],
  [
    'GET /',
    `return json(...[...(await fetch(env.origin + '/utf8')).headers.getSetCookie()].map(points))`,
  ],
  ['GET /', `return fetch(env.origin + '/echo', { headers: { x: 'é€' } })`],
  ['GET /', `return fetch(env.origin + '/echo', request)`, { headers: ['X: \xe9 \xc3\xa9'] }],
  ...[`'e'`, `'é'`, `stream(bytes('e'))`, 'null'].flatMap((body) => [
    ['GET /', respond(body, { headers: { a: 'é', b: '€😀', c: '', d: 'x'.repeat(60_000) } })],
    ['GET /', respond(body, saying('content-disposition', 'attachment; filename="résumé €.pdf"'))],
    [
      'GET /',
      `return new Response(${body}, { headers: { x: request.headers.get('x') } })`,
      { headers: ['X: \xc3\xa9'] },
    ],
  ]),
  [
    'GET /',
    respond('null', {
      headers: ['x', 'set-cookie'].flatMap((name) => [
        [name, 'a'],
        [name, 'b'],
      ]),
    }),
  ],
  ['GET /', respond('null', saying('x', '\x01')), differs('control', /500 /)],
  ['GET /', respond('null', saying('x', 'x'.repeat(66_000))), differs('size', /500 /)],
  ['GET /', `return json(await outcome(() => new Headers({ x: 'a\\nb' })))`],
];

/** Reads three bytes at a time into a buffer of its own. */
const BYOB = `const reader = request.body.getReader({ mode: 'byob' }), seen = [];
  await begun();
  for (let got; !(got = await reader.read(new Uint8Array(3))).done;) seen.push(...got.value);
  return json(seen, request.bodyUsed)`;
const CHUNKS = `const kinds = new Set(), seen = [], copy = request.clone();
  await begun();
  for await (const each of request.body) {
    kinds.add(Object.getPrototypeOf(each) === Uint8Array.prototype);
    seen.push(...each);
  }
  return json([...kinds], seen, await copy.text(), await outcome(() => request.text()))`;
const arrivals = [BYOB, CHUNKS].flatMap((code) => [
  ['POST /', code, sized('')],
  ['POST /', code, { headers: [CHUNKED], body: END }],
  ['POST /', code, { headers: [CHUNKED], late: END }],
  ...['plain', '\xc3\xa9\xff\0'].flatMap((text) => [
    ['POST /', code, sized(text)],
    ['POST /', code, { ...sized(text), body: '', late: text }],
    ['POST /', code, { ...sized(text), body: text.slice(0, 2), late: text.slice(2) }],
    ['POST /', code, { headers: [CHUNKED], body: chunk(text) + END }],
    ['POST /', code, { headers: [CHUNKED], body: chunk(text), late: chunk(text) + END }],
  ]),
]);
arrivals.push(
  ['POST /', SHOW, { ...sized('\xef\xbb\xbfa'), ...differs('mark', /\],\\"a/) }],
  ['POST /', SHOW, { headers: [CHUNKED, 'Trailer: x'], body: '1;a=b\r\na\r\n0\r\nx: 1\r\n\r\n' }],
);

const gzip = saying('content-encoding', 'gzip');
const GZIPPED = `stream(bytes('ab')).pipeThrough(new CompressionStream('gzip'))`;
const encodings = [
  ...['gzip', 'br', 'deflate', 'other'].flatMap((coding) =>
    [`'hello é'`, `bytes('hello')`, `'xy'.repeat(70000)`, `stream(bytes('hello'), bytes('é'))`].map(
      (body) => ['GET /', respond(body, saying('content-encoding', coding))],
    ),
  ),
  ['GET /', respond('null', gzip)],
  ['GET /', respond(GZIPPED, { ...gzip, encodeBody: 'manual' })],
  ['GET /', respond(GZIPPED, { ...gzip, encodeBody: 'automatic' })],
  ['GET /', respond(`'ab'`, { ...gzip, encodeBody: 'manual' })],
  [
    'GET /',
    `const first = new Response('ab', ${JSON.stringify({ ...gzip, encodeBody: 'manual' })});
    return new Response(first.body, first)`,
  ],
  ['GET /', `return json(await outcome(() => new Response('', { encodeBody: 'other' })))`],
  ['GET /', respond(GZIPPED, gzip), differs('twice', /"decoded":"ab"/)],
  ['GET /', `return json(await (await fetch(env.origin + '/gzip')).text())`],
  ['GET /', `return fetch(env.origin + '/gzip')`, differs('decoded', /"body":"hello"/)],
  [
    'GET /',
    `return new Response((await fetch(env.origin + '/gzip')).body, ${JSON.stringify(gzip)})`,
  ],
];

const COPIES = [
  'request',
  'request.clone()',
  'new Request(request)',
  `new Request(request, { headers: { x: '1' } })`,
];
const redirects = [
  ...COPIES.flatMap((copy) => [
    ['POST /', `return fetch(env.origin + '/login', ${copy})`, sized('a=b')],
    ['POST /', `return fetch(new Request(env.origin + '/login', ${copy}))`, sized('a=b')],
  ]),
  ['GET /', `return fetch(new Request(env.origin + '/login', request), { redirect: 'follow' })`],
  ['GET /', `return fetch(env.origin + '/login')`],
];

const idioms = [
  [
    'GET /',
    `const got = await fetch(env.origin); return json(await outcome(() => got.headers.set('x', '1')))`,
  ],
  [
    'GET /',
    `const got = await fetch(env.origin), copy = new Response(got.body, got);
    copy.headers.set('x', '1');
    return copy`,
  ],
  [
    'GET /',
    `const copy = new Request(request); copy.headers.set('x', '1'); return json(copy.headers.get('x'))`,
  ],
  [
    'GET /',
    `return json(await outcome(() => request.headers.set('x', '1')))`,
    differs('mutable', /\[null\]/),
  ],
  ['GET /', 'return fetch(env.origin, { cf: { cacheTtl: 5 } })'],
  ['GET /', 'return json(typeof request.cf)', differs('cf', /undefined/)],
  ['GET /', respond(`stream('é', bytes('b').buffer, Uint16Array.of(0x6463))`)],
  [
    'GET /',
    `const { readable, writable } = new IdentityTransformStream(), writer = writable.getWriter();
    for (const each of ['é', new Uint8Array(), bytes('b').buffer]) writer.write(each);
    writer.close();
    return new Response(readable)`,
  ],
  [
    'GET /',
    `const pair = new FixedLengthStream(2n), reader = stream(bytes('ab')).pipeThrough(pair).getReader({ mode: 'byob' });
    return json(pair instanceof IdentityTransformStream, pair instanceof TransformStream,
      [...(await reader.read(new Uint8Array(1))).value])`,
  ],
  ...[1, 3, -1].map((length) => [
    'GET /',
    `return json(await outcome(() => new Response(fixed(${length}, 'ab')).text()))`,
  ]),
  ['GET /', `return fetch(env.origin + '/length', { method: 'PUT', body: fixed(2, 'ab') })`],
];

export const CASES = {
  methods,
  lengths,
  statuses,
  headers,
  arrivals,
  encodings,
  redirects,
  idioms,
};
