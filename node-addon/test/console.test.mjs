// How the host prints a tenant's text, and what a tenant threw.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { describeThrown, printable } from '../../dist/tenant/console.js';
import { onOneBackend } from './support.mjs';

it('escapes every control character but tab and newline, and nothing else', () => {
  const right = (text) =>
    text
      .replaceAll('\r\n', '\n')
      .replace(/[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu, (character) =>
        '\\u'.concat(character.charCodeAt(0).toString(16).padStart(4, '0')),
      );
  const all = Array.from({ length: 2 ** 16 }, (_, code) => String.fromCharCode(code)).join('');
  assert.equal(printable(all), right(all));
  const text = fc.string({ unit: fc.constantFrom(...'a\r\n\t\0\x1b\x9f\u202e😀') });
  fc.assert(
    fc.property(text, (each) => printable(each) === right(each)),
    { seed: 1 },
  );
});

onOneBackend(({ create }) => {
  const described = (source, tenant = create()) => describeThrown(tenant.evalSync(source));

  it("describes an error with its cause and its fields, and without the runtime's frames", () => {
    const source = `const cause = (() => { try { atob('*') } catch (error) { return error } })();
const error = Object.assign(new TypeError('outer', { cause }), { status: 402, at: [new Map([[1, { a: 'b' }]])] });
error.self = error`;
    assert.equal(
      described(source).replace(/(<eval>):\d+:\d+/g, '$1'),
      `TypeError: outer
    at <eval> {
  status: 402,
  at: [ Map(1) { 1 => { a: 'b' } } ],
  self: [Circular],
  [cause]: InvalidCharacterError: The string is not valid base64.
      at <eval>
      at <eval> {
    code: 5
  }
}`,
    );
    assert.equal(described('({ reason: "no", codes: [1n] })'), "{ reason: 'no', codes: [ 1n ] }");
    assert.equal(described('"text"'), 'text');
  });

  it('describes a vast value briefly', () => {
    const tenant = create();
    for (const field of [
      'Array(1e5).fill(Array(1e5).fill(1, 1))',
      'Object.fromEntries(Array.from({ length: 1e5 }, (_, i) => ["k" + i, i]))',
      'new Map(Array.from({ length: 1e4 }, (_, i) => [i, Object("x".repeat(i % 99))]))',
      '[1n << 1_000_000n, new Uint8Array(1e7), "x".repeat(1e7), Object("x".repeat(1e6))]',
      'Array(900).fill().reduce((cause) => new Error("e", { cause }), 0)',
    ]) {
      const { length } = described(`Object.assign(new Error('a'), { field: ${field} })`, tenant);
      assert.ok(length > 50 && length < 20_000, `${length} characters from ${field}`);
    }
  });

  it('spends one budget on all the texts in a value', () => {
    const tenant = create();
    for (const item of [
      '"x".repeat(4096)',
      'Object.assign(new Error(), { stack: "x".repeat(1e6) })',
    ]) {
      const { length } = described(`Array(10).fill(Array(100).fill(${item}))`, tenant);
      assert.ok(length > 4096 && length < 40_000, `${length} characters from ${item}`);
    }
  });

  it('cuts a line after 65,536 escapes, and says how much is missing', (context) => {
    const { mock } = context.mock.method(console, 'log', () => {});
    create().evalSync('for (const n of [2 ** 16, 2 ** 18]) console.log("a\\x1b".repeat(n) + "z")');
    const most = 'a\\u001b'.repeat(2 ** 16);
    assert.deepEqual(
      mock.calls.map((call) => call.arguments),
      [[`${most}z`], [`${most}a... 393216 more characters`]],
    );
  });
});
