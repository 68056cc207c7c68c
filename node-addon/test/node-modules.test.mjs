// Node's built-in modules in a tenant, against the host's own.
import assert from 'node:assert/strict';
import { builtinModules, createRequire } from 'node:module';
import { StringDecoder } from 'node:string_decoder';
import { it } from 'node:test';
import fc from 'fast-check';
import { PROGRAMS, failure } from './node/programs.mjs';
import { onOneBackend, sized } from './support.mjs';

const require = createRequire(import.meta.url);
const ENCODINGS = ['ascii', 'base64', 'base64url', 'hex', 'latin1', 'utf16le', 'utf8'];

onOneBackend(({ create }) => {
  const start = () => {
    const tenant = create({ nodeCompat: true, console: false });
    tenant.evalSync(`const require = process.getBuiltinModule; ${failure}`);
    return tenant;
  };

  for (const [name, program] of Object.entries(PROGRAMS)) {
    it(`gives Node's results for ${name}`, async () => {
      const result = start().eval(`Object.values({ ${program} })[0](require, failure)`);
      assert.deepEqual(await result, await program(require, failure));
    });
  }

  /** Runs `action` on the same seeded inputs here and in a tenant. */
  function compare(action, ...arbitraries) {
    const inputs = fc.sample(fc.tuple(...arbitraries), { seed: 14, numRuns: sized(2000, 50_000) });
    const tenant = start();
    tenant.evalSync(`const { StringDecoder } = require('string_decoder');
      const runAll = (inputs) => inputs.map((input) => (${action})(...input));`);
    const results = tenant.callSync('runAll', [inputs]);
    inputs.forEach((input, i) => assert.deepEqual([input, results[i]], [input, action(...input)]));
  }
  const encoding = fc.constantFrom(...ENCODINGS);
  const bytesOf = (choices, maxLength) =>
    fc.array(fc.constantFrom(...choices), { maxLength, size: 'max' });
  const bytes = bytesOf([0, 0x41, 0x80, 0xa9, 0xbf, 0xc3, 0xd8, 0xdc, 0xe2, 0xed, 0xf0, 0xff], 80);

  it('turns any bytes into the same text', () => {
    const action = (all, name, from, to) => Buffer.from(all).toString(name, from, to);
    compare(action, bytes, encoding, fc.integer({ min: -1, max: 9 }), fc.nat(90));
  });

  it('turns any text into the same bytes, and writes no more than fits', () => {
    const characters = [...'0aF9z+/-_ \n*é€😀', '\ud800'];
    const text = fc.tuple(bytesOf(characters, 70), fc.constantFrom('', '=', '=='));
    const action = ([body, padding], name, room) => {
      const target = Buffer.alloc(room + 2, 7);
      const size = target.write(body.join('') + padding, 1, room, name);
      const whole = Buffer.from(body.join('') + padding, name).toString('hex');
      return [whole, target.toString('hex', 0, size + 1), target.at(-1)];
    };
    // Node itself is not consistent about which of the wider characters count as digits.
    const wide = fc.constantFrom('ascii', 'latin1', 'utf16le', 'utf8');
    compare(action, text, wide, fc.nat(40));
    const narrow = fc.tuple(bytesOf(characters.slice(0, 13), 70), fc.constantFrom('', '=', '=='));
    compare(action, narrow, encoding, fc.nat(40));
  });

  it('searches and compares as Node does', () => {
    const action = (all, part, at) => {
      const [a, b] = [Buffer.from(all), Buffer.from(part)];
      const sought = [b, b.toString(), part[0] ?? 0];
      return [a.compare(b), sought.map((x) => [a.indexOf(x, at), a.lastIndexOf(x, at)])];
    };
    compare(action, bytesOf([1, 2], 70), bytesOf([1, 2], 4), fc.integer({ min: -80, max: 80 }));
  });

  it('decodes the same text however the bytes are cut', () => {
    const action = (chunks, name) => {
      const decoder = new StringDecoder(name);
      return chunks.map((chunk) => decoder.write(Buffer.from(chunk))).join('') + decoder.end();
    };
    const chunk = bytesOf([0x41, 0x82, 0x9f, 0xac, 0xc3, 0xd8, 0xdc, 0xe2, 0xf0], 5);
    compare(action, fc.array(chunk), encoding);
  });

  it('loads every module that the host has, with every export that can be read', () => {
    const tenant = start();
    for (const id of [...builtinModules, 'node:sqlite', 'node:test']) {
      assert.ok(tenant.evalSync(`Object.values(Object(require('${id}'))), !!require('${id}')`), id);
    }
    assert.equal(tenant.evalSync('require("internal/errors")'), undefined);
  });

  it('has what Node 22 and 24 added', async () => {
    const tenant = start();
    const isPart = (whole, part) =>
      tenant.evalSync(
        `!failure(() => require('assert').partialDeepStrictEqual(${whole}, ${part}))`,
      );
    for (const [whole, part, expected] of [
      ['{ a: 1, b: { c: 2, d: 3 } }', '{ b: { d: 3 } }', true],
      ['{ a: 1 }', '{ a: "1" }', false],
      ['{}', '{ a: undefined }', false],
      ['[1, { a: 1, b: 2 }, 3]', '[{ a: 1 }, 3]', true],
      ['[1, 2]', '[2, 1]', false],
      ['new Map([[1, { a: 1, b: 2 }], [2, 2]])', 'new Map([[1, { a: 1 }]])', true],
      ['new Set([1])', 'new Set([2])', false],
      ['/a/g', '/a/g', true],
      ['/a/g', '/a/i', false],
      ['new Date(1)', 'new Date(2)', false],
      ['new Error("a")', 'new Error("b")', false],
    ]) {
      assert.equal(isPart(whole, part), expected, `${whole} and ${part}`);
    }
    const result = await tenant.eval(`(async function caller(util) { return [
      util.getCallSites()[0].functionName,
      util.getSystemErrorMessage(-2),
      [true, false].map((validateStream) => util.styleText(['red', 'none'], 'a', { validateStream })),
      require('path').matchesGlob('a/b/c.js', '**/*.{js,ts}'),
      await require('stream/consumers').bytes(require('stream').Readable.from(['a'])),
      new (require('async_hooks').AsyncLocalStorage)({ defaultValue: 1 }).getStore(),
      require('stream').getDefaultHighWaterMark(),
    ] })(require('util'))`);
    const styled = ['a', '\x1b[31ma\x1b[39m'];
    const message = 'no such file or directory';
    assert.deepEqual(result, ['caller', message, styled, true, Uint8Array.of(97), 1, 65536]);
  });
});
