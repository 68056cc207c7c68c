// URLPattern. The web-platform-tests have the details.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { assertSealed } from './sealed/support.mjs';
import { assertFails, onEachBackend, onOneBackend, sized } from './support.mjs';

onOneBackend(({ create }) => {
  it('routes a URL', () => {
    const { pathname, hostname, inputs } = create().evalSync(
      `new URLPattern('https://*.example.com/books/:id(\\\\d+)/:page?').exec('/books/12', 'https://a.example.com')`,
    );
    assert.deepEqual(pathname, { input: '/books/12', groups: { id: '12', page: undefined } });
    assert.deepEqual(hostname.groups, { 0: 'a' });
    assert.deepEqual(inputs, ['/books/12', 'https://a.example.com']);
  });

  it('says why it refuses a pattern', () => {
    const tenant = create();
    for (const [input, name, message] of [
      ['"/a"', 'TypeError', /needs a base URL/],
      ['{ pathname: "/:a/:a" }', 'TypeError', /"pathname":"\/:a\/:a"/],
      ['{ pathname: "/([)" }', 'TypeError', /regular expression/],
      ['"([)://a"', 'TypeError', /regular expression/],
      ['{ pathname: "a".repeat(8193) }', 'RangeError', /at most 8192 characters/],
    ]) {
      assert.throws(() => tenant.evalSync(`new URLPattern(${input})`), { name, message });
    }
  });

  it('stops a match that backtracks for ever, and lives on', () => {
    const tenant = create();
    tenant.evalSync('const pattern = new URLPattern({ pathname: "/((?:a*)*b)" })');
    const endless = 'pattern.test({ pathname: "/" + "a".repeat(99) })';
    assertFails(() => tenant.evalSync(endless, { timeoutMs: 50 }), 'ERR_DONKY_TIMEOUT');
    assert.equal(tenant.evalSync('pattern.test({ pathname: "/ab" })'), true);
  });

  it('gives a result or a TypeError for any pattern', () => {
    const tenant = create();
    tenant.evalSync(`function attempt(pattern, url) {
      try { return typeof new URLPattern(pattern).exec(url) } catch (error) { return error.name }
    }`);
    const unit = fc.constantFrom(...':/?#@*+(){}[]\\.%-a1é😀\0 \t', '\ud800', 'http', '://', ':a');
    const text = fc.string({ unit, maxLength: 8 });
    const names = 'protocol username password hostname port pathname search hash baseURL';
    const init = fc.dictionary(fc.constantFrom(...names.split(' ')), text, { maxKeys: 2 });
    const input = fc.oneof(
      text,
      text.map((rest) => `http://${rest}`),
      init,
    );
    fc.assert(
      fc.property(input, input, (pattern, url) => {
        assert.match(tenant.callSync('attempt', [pattern, url]), /^(?:object|TypeError)$/);
      }),
      { seed: 3, numRuns: sized(2000, 200_000) },
    );
  });
});

onEachBackend(({ create }) => {
  it('matches whatever a script has replaced', async () => {
    const use = () => {
      const pattern = new URLPattern('http{s}?://a.example/:name/*', { ignoreCase: true });
      const { groups } = pattern.exec({ pathname: 'b/c', baseURL: 'http://a.example' }).pathname;
      return [pattern.protocol, pattern.test('https://b.example'), groups.name, groups[0]].join();
    };
    assert.equal(await assertSealed(create, ['url-pattern'], use), 'http{s}?,false,b,c');
  });
});
