// The escaping of a tenant's text.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { printable } from '../../dist/tenant/console.js';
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
