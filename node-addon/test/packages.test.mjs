// Popular packages give the same results in a tenant as in Node. All their HTTP goes to a mock.
import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { it } from 'node:test';
import { npmResolver } from '../../dist/index.js';
import { listen } from './serving.mjs';
import { deferred, onOneBackend } from './support.mjs';

assert.ok(process.env.DONKY_TEST_PACKAGES, 'set DONKY_TEST_PACKAGES; `npm test` does');
const FOLDER = dirname(process.env.DONKY_TEST_PACKAGES);

/** Each gets the package's namespace, and what `inputFor` gives. It can name nothing else. */
const USES = {
  '@anthropic-ai/sdk': async ({ default: Anthropic }, { origin }) => {
    const client = new Anthropic({ apiKey: 'key', baseURL: origin });
    return (await client.messages.create({ model: 'a', max_tokens: 1, messages: [] })).body;
  },
  'adm-zip': ({ default: Zip }) => {
    const zip = new Zip();
    zip.addFile('a', Buffer.from('é'.repeat(100)));
    return new Zip(zip.toBuffer()).readAsText('a');
  },
  axios: async ({ default: axios }, { origin }) =>
    (await axios.put(`${origin}/a`, { n: 1 }, { params: { b: 'c d' }, proxy: false })).data,
  'csv-parse': ({ parse }) => parse('a;b\n"1;";2', { delimiter: ';', columns: true }).toArray(),
  'iconv-lite': ({ default: iconv }) => iconv.encode('€é', 'win1252').toString('hex'),
  jose: async (jose, { keys }) => {
    const key = await jose.importPKCS8(keys.privateKey, 'RS256');
    const signed = await new jose.SignJWT({ a: 1 }).setProtectedHeader({ alg: 'RS256' }).sign(key);
    const sealed = await new jose.EncryptJWT({ signed })
      .setProtectedHeader({ alg: 'RSA-OAEP-256', enc: 'A128GCM' })
      .encrypt(await jose.importSPKI(keys.publicKey, 'RSA-OAEP-256'));
    const opener = await jose.importPKCS8(keys.privateKey, 'RSA-OAEP-256');
    return (await jose.jwtDecrypt(sealed, opener)).payload;
  },
  jsonwebtoken: ({ default: jwt }, { keys }) => {
    const token = jwt.sign({ iat: 1 }, keys.privateKey, { algorithm: 'RS384' });
    return [token, jwt.verify(token, keys.publicKey), jwt.sign({ iat: 1 }, 'secret')];
  },
  ky: ({ default: ky }, { origin }) => ky.patch(`${origin}/a`, { json: [1] }).json(),
  luxon: ({ DateTime }) =>
    DateTime.fromMillis(0, { zone: 'Asia/Tokyo', locale: 'fr' }).toFormat('DDDD t'),
  mathjs: ({ evaluate }) => String(evaluate('2 km/h to m/s')),
  // The mock sends the second event only once it has heard that the first has come.
  openai: async ({ default: OpenAI }, { origin }) => {
    const client = new OpenAI({ apiKey: 'key', baseURL: origin });
    const request = { model: 'a', messages: [], stream: true };
    const ids = [];
    for await (const { id } of await client.chat.completions.create(request)) {
      if (ids.push(id) === 1) await (await fetch(`${origin}/heard`)).text();
    }
    const file = new File(['line'], 'a.jsonl');
    return [
      ids,
      (await client.files.create({ file, purpose: 'batch' })).body.includes('\r\nline\r\n'),
    ];
  },
  stripe: async ({ default: Stripe }, { origin }) => {
    const { hostname: host, port } = new URL(origin);
    const stripe = new Stripe('key', { host, port, protocol: 'http', telemetry: false });
    return (await stripe.customers.create({ name: 'é' })).body;
  },
  turndown: ({ default: Turndown }) => new Turndown().turndown('<h3>a</h3><i>b</i>'),
};

const keys = generateKeyPairSync('rsa', {
  modulusLength: 2048,
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
});

async function inputFor(context) {
  let heard;
  const origin = await listen(context, async (request, response) => {
    const { method, url } = request;
    const body = await text(request);
    if (url === '/heard') heard.resolve();
    if (url !== '/chat/completions') {
      response.setHeader('content-type', 'application/json');
      return response.end(JSON.stringify({ method, url, body }));
    }
    heard = deferred();
    response.setHeader('content-type', 'text/event-stream').write('data: {"id":1}\n\n');
    await heard.promise;
    response.end('data: {"id":2}\n\ndata: [DONE]\n\n');
  });
  return { origin, keys };
}

/** As `import`, from the folder of the packages. */
async function importInNode(name) {
  return import(createRequire(join(FOLDER, '-')).resolve(name));
}

onOneBackend(({ create }) => {
  for (const [name, use] of Object.entries(USES)) {
    it(name, async (context) => {
      const input = await inputFor(context);
      const expected = await use(await importInNode(name), input);
      const tenant = create({
        modules: npmResolver(FOLDER),
        fetch: { allowedOrigins: [input.origin] },
      });
      await tenant.import(name, { as: 'library' });
      await tenant.eval(`const use = (input) => (${use})(library, input)`);
      assert.deepEqual(await tenant.call('use', [input]), structuredClone(expected));
    });
  }
});
