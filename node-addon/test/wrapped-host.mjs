// A host that has wrapped each of its HTTP clients, as tracing agents and proxies do, before it loads
// Donky. It prints what a server saw of the host's own requests, and of a tenant's.
// The arguments are a backend, a folder with cert.pem and key.pem, and the name of a wrapper.
import { subscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';

const [isolation, folder, wrapper] = process.argv.slice(2);
const identity = {
  cert: readFileSync(join(folder, 'cert.pem')),
  key: readFileSync(join(folder, 'key.pem')),
};

const options = { ...identity, requestCert: true, rejectUnauthorized: false };
const server = https.createServer(options, ({ headers, socket }, response) => {
  const marks = Object.keys(headers).filter((name) => /^(?:x-|referer|origin)/.test(name));
  response.end([...marks, ...(socket.getPeerCertificate().subject ? ['cert'] : [])].sort().join());
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const origin = `https://127.0.0.1:${server.address().port}`;

const WRAPPERS = {
  async clients() {
    const own = globalThis.fetch;
    // Node's fetch takes its dispatcher from here.
    await own('data:,');
    for (const slot of Object.getOwnPropertySymbols(globalThis)) {
      const Agent = slot.description.startsWith('undici') && globalThis[slot].constructor;
      if (Agent.name === 'Agent') globalThis[slot] = new Agent({ connect: identity });
    }
    globalThis[Symbol.for('undici.globalOrigin.1')] = new URL('https://host.example/');
    globalThis.fetch = (url, init) => own(url, { ...init, headers: { 'x-fetch': '1' } });
    subscribe('undici:request:create', ({ request }) => request.addHeader('x-channel', '1'));
    for (const module of [http, https]) {
      const { request } = module;
      module.request = (...args) => request(...args).setHeader('x-request', '1');
    }
    https.globalAgent = new https.Agent(identity);
  },
  connect() {
    const { connect } = tls;
    tls.connect = (given, ...rest) => connect({ ...given, ...identity }, ...rest);
  },
  context() {
    const { createSecureContext } = tls;
    tls.createSecureContext = (given) => createSecureContext({ ...given, ...identity });
  },
  none() {},
};
await WRAPPERS[wrapper]();

const { Tenant } = await import('../../dist/index.js');
const tenant = new Tenant({ isolation, timeoutMs: Infinity, fetch: { allowedOrigins: [origin] } });
const before = Object.getOwnPropertySymbols(globalThis).map((key) => globalThis[key]);
const ofTenant = await tenant.eval(
  `fetch('${origin}', { method: 'POST' }).then((response) => response.text(), (error) => error.code)`,
);
const undisturbed = Object.getOwnPropertySymbols(globalThis).every(
  (key, i) => !key.description.startsWith('undici') || globalThis[key] === before[i],
);
const ofFetch = await fetch(origin).then(
  (response) => response.text(),
  () => 'failed',
);
const ofRequest = await once(https.request(origin).end(), 'response').then(
  ([response]) => text(response),
  () => 'failed',
);
console.log(JSON.stringify({ ofTenant, ofFetch, ofRequest, undisturbed }));
process.exit();
