// A tenant's `fetch` has a client of its own, on each Node in DONKY_TEST_NODES.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { it } from 'node:test';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { freePort } from '../../js-bench/free-port.mjs';
import { listen } from './serving.mjs';
import { PATIENT, ROOT, onOneBackend, temporaryFolder } from './support.mjs';

const NODES = readdirSync(process.env.DONKY_TEST_NODES).filter((name) => name.startsWith('node'));
assert.notEqual(NODES.length, 0);

/** A folder with a certificate for 127.0.0.1, which signs itself. */
function certify(context) {
  const cwd = temporaryFolder(context);
  const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=host
    -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem`;
  execFileSync('openssl', command.split(/\s+/), { cwd, stdio: 'pipe' });
  return cwd;
}

onOneBackend(({ isolation, create }) => {
  async function runHost(node, folder, wrapper, env) {
    const { stdout } = await promisify(execFile)(
      join(process.env.DONKY_TEST_NODES, node, 'bin/node'),
      [join(ROOT, 'node-addon/test/wrapped-host.mjs'), isolation, folder, wrapper],
      { env: { NODE_EXTRA_CA_CERTS: join(folder, 'cert.pem'), ...env }, timeout: PATIENT },
    );
    return JSON.parse(stdout);
  }

  for (const node of NODES) {
    it(`gets none of the host's headers or certificates, on ${node}`, async (context) => {
      const folder = certify(context);
      assert.deepEqual(await runHost(node, folder, 'clients'), {
        ofTenant: '',
        ofFetch: 'cert,referer,x-channel,x-fetch',
        ofRequest: 'cert,x-request',
        undisturbed: true,
      });
      const connect = await runHost(node, folder, 'connect');
      assert.deepEqual([connect.ofTenant, connect.ofRequest], ['', 'cert']);
      const inContext = await runHost(node, folder, 'context');
      assert.deepEqual([inContext.ofTenant, inContext.ofRequest], ['ERR_DONKY_DENIED', 'cert']);
    });

    it(`says what is true of a body's encoding, however it is relayed, on ${node}`, async () => {
      const { stdout } = await promisify(execFile)(
        join(process.env.DONKY_TEST_NODES, node, 'bin/node'),
        [join(ROOT, 'node-addon/test/fetch-encoding-host.mjs'), isolation],
        { timeout: PATIENT },
      );
      assert.equal(stdout, '14\n');
    });
  }

  it("does not use the host's proxy, or set its dispatcher", async (context) => {
    const proxy = createServer((socket) =>
      socket.once('data', () => socket.end('HTTP/1.1 403 Forbidden\r\n\r\n')).on('error', () => {}),
    );
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    context.after(() => proxy.close());
    const env = {
      NODE_USE_ENV_PROXY: '1',
      HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`,
    };
    assert.deepEqual(await runHost('node24', certify(context), 'none', env), {
      ofTenant: '',
      ofFetch: 'failed',
      ofRequest: 'failed',
      undisturbed: true,
    });
    assert.equal((await runHost('node20', certify(context), 'none')).undisturbed, true);
  });

  it("checks the server's certificate", async (context) => {
    const env = { NODE_EXTRA_CA_CERTS: undefined };
    const { ofTenant } = await runHost('node20', certify(context), 'none', env);
    assert.equal(ofTenant, 'DEPTH_ZERO_SELF_SIGNED_CERT');
  });

  it('decompresses a response, within its bound', async (context) => {
    const origin = await listen(context, ({ url }, response) => {
      response.setHeader('content-encoding', 'gzip');
      response.end(url === '/plain' ? 'not gzip' : gzipSync(Buffer.alloc(Number(url.slice(1)))));
    });
    const tenant = create({ memoryMb: 32, fetch: { allowedOrigins: [origin] } });
    const read = (path) =>
      tenant.eval(
        `fetch('${origin}/${path}').then(async (response) => (await response.text()).length)`,
      );
    assert.equal(await read(1 << 20), 1 << 20);
    await assert.rejects(read(9 << 20), /quarter of the tenant's memory/);
    await assert.rejects(read('plain'), /could not read the response's body/);
  });

  it('gives a status text that can be copied, and no body in a transfer coding', async (context) => {
    const origin = await listen(context, ({ url, socket }) => {
      const coding = url === '/coded' ? 'transfer-encoding: gzip' : 'content-length: 0';
      socket.end(`HTTP/1.1 200 €\r\nconnection: close\r\n${coding}\r\n\r\n`);
    });
    const tenant = create({ fetch: { allowedOrigins: [origin] } });
    const copied = (path) =>
      tenant.eval(`fetch('${origin}${path}').then((r) => new Response(null, r).statusText)`);
    assert.equal(Buffer.from(await copied('/'), 'latin1').toString(), '€');
    await assert.rejects(copied('/coded'), /Transfer-Encoding other than chunked/);
  });

  it("sends the headers that Node's own fetch does", async (context) => {
    const origin = await listen(context, ({ headers }, response) =>
      response.end(JSON.stringify(headers)),
    );
    const source = `fetch('${origin}', { method: 'POST', body: 'é' }).then((response) => response.json())`;
    const tenant = create({ fetch: { allowedOrigins: [origin] } });
    assert.deepEqual(await tenant.eval(source), await (0, eval)(source));
  });

  it("says why a connection failed, without the host's details", async () => {
    const origin = `http://127.0.0.1:${await freePort()}`;
    const tenant = create({ fetch: { allowedOrigins: [origin] } });
    assert.deepEqual(
      await tenant.eval(`fetch('${origin}').catch((e) => [e.name, e.message, { ...e }, e.cause])`),
      ['TypeError', 'fetch failed', { code: 'ECONNREFUSED' }, undefined],
    );
  });
});
