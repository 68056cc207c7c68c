// The host's end of the HTTP frames, given what no sound engine would send. No tenant runs here.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { it } from 'node:test';
import fc from 'fast-check';
import { Account } from '../../dist/channel/account.js';
import { parseHead, reserved } from '../../dist/http/head.js';
import { Exchange } from '../../dist/serve/exchange.js';
import { Clients } from '../../dist/serve/forwarded.js';
import { targetOf } from '../../dist/serve/target.js';
import { listen } from './serving.mjs';
import { MB, deferred } from './support.mjs';

const NONE = reserved(/none/);

/** A request from a client that reads nothing, as the dispatcher would give it to a tenant. */
async function open(context) {
  const [arrival, account] = [deferred(), new Account(16 * MB)];
  const url = await listen(context, (incoming, response) => {
    const route = { url: '', prefix: '', client: new Clients().of(incoming) };
    arrival.resolve(new Exchange(incoming, response, route, () => {}));
  });
  const client = request(url, { method: 'POST' }).on('error', () => {});
  client.flushHeaders();
  const exchange = await arrival.promise;
  exchange.describe(account, MB);
  return { exchange, account, client };
}

it('refuses a head that is malformed or too large', () => {
  const parse = (text, fields, body = null) => parseHead([200, text, fields, body], NONE);
  assert.deepEqual(parse('OK', '\na:1: é\nte:x\nb:\na:2').headers, [
    'a',
    '1: é',
    'b',
    '',
    'a',
    '2',
  ]);
  for (const fields of [
    'a:1',
    '\nA:1',
    '\na',
    '\n:1',
    '\na :1',
    '\na:1\r',
    '\na:\0',
    '\na:\u010a',
  ]) {
    assert.throws(() => parse('', fields), /does not allow/, fields);
  }
  assert.throws(() => parse('OK\r\nx: y', ''), /does not allow/);
  assert.equal(parse('', '\na:1'.repeat(1024)).headers.length, 2048);
  assert.throws(() => parse('', '\na:1'.repeat(1025)), /1,024 headers/);
  assert.throws(() => parse('', `\na:${'x'.repeat(2 ** 16)}`), /64 KiB/);
  const view = new Uint8Array(MB).subarray(0, 1);
  for (const body of [-1, 0.5, NaN, {}, true, view, 'x'.repeat(2 ** 16 + 1)]) {
    assert.throws(() => parse('', '', body), /not the head/);
  }
  assert.throws(() => parseHead('head', NONE), /not the head/);
});

it('holds a body to the size that its head gave', async (context) => {
  const { exchange } = await open(context);
  assert.equal(exchange.write([200, '', '', 3]), true);
  assert.throws(() => exchange.write(new Uint8Array(4)), /size/);
  assert.throws(() => exchange.write([200, '', '', 3]), /size/);
  assert.equal(await exchange.write(new Uint8Array(2)), true);
  assert.throws(() => exchange.write(null), /size/);
  assert.throws(() => exchange.conclude(undefined), /not whole/);
});

it('keeps one frame each way, and charges the account until the client leaves', async (context) => {
  const { exchange, account, client } = await open(context);
  const before = account.used;
  assert.ok(before > 2 ** 17 && before < MB / 4);
  const reading = assert.rejects(exchange.read(), /is over/);
  assert.throws(() => exchange.read(), /being read/);
  exchange.write([200, '', '', Infinity]);
  await once(client, 'response');
  const writing = exchange.write(new Uint8Array(2 ** 16));
  assert.throws(() => exchange.write(new Uint8Array(1)), /being written/);
  await writing;
  // Node holds nothing of a body that the tenant is waiting for.
  assert.equal(account.used, before - 2 ** 17);
  client.destroy();
  assert.equal(await exchange.closed(), true);
  await reading;
  assert.deepEqual([exchange.write(new Uint8Array(1)), account.used], [false, 0]);
});

it("reads every valid target as the URL standard's parser does", () => {
  const marks = [...`/a.?'~!$&(*+,;=:@[{|^\`\\`, '/', '..', '%2e', '%2E', '%2f', '%41'];
  const targets = fc.array(fc.constantFrom(...marks), { maxLength: 6 });
  const hosts = fc.constantFrom('h', 'A.b:80', 'h:0081', '0x7f.1', '[0::1]:443');
  let valid = 0;
  const agrees = (pieces, host, encrypted) => {
    const url = `/${pieces.join('')}`;
    const headers = { headers: { host }, rawHeaders: ['Host', host] };
    const found = targetOf({ url, httpVersion: '1.1', ...headers }, { secure: encrypted })?.url;
    if (!found) return;
    valid++;
    const right = new URL(`${encrypted ? 'https' : 'http'}://${host}${url}`);
    for (const part of ['origin', 'pathname', 'search']) assert.equal(found[part], right[part]);
  };
  fc.assert(fc.property(targets, hosts, fc.boolean(), agrees), { seed: 1, numRuns: 5000 });
  assert.ok(valid > 1000);
});
