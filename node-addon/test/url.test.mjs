// A tenant's URL and URLSearchParams, against Node's and against the standard.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { it } from 'node:test';
import { serialize } from 'node:v8';
import fc from 'fast-check';
import { installPackages } from '../../build/lib/packages.mjs';
import { onOneBackend, sized } from './support.mjs';

const SETTERS = 'href protocol username password host hostname port pathname search hash';

// Node's older versions have an older standard, and faults that have been fixed since.
const PEER =
  parseInt(process.versions.ada) >= 4
    ? process.execPath
    : join(await installPackages('build/test/nodes'), 'node24/bin/node');

/** Runs on both sides. Returns every part of the URL, and each method's result, after each step. */
function trace(input, base, steps) {
  const parts = 'href origin protocol username password host hostname port pathname search hash';
  const url = URL.parse(input, base);
  if (!url) return 'invalid';
  const look = () => parts.split(' ').map((part) => url[part]);
  const seen = [look()];
  for (const [kind, name, first, second, looks] of steps) {
    try {
      if (kind === 'set') url[name] = first;
      else if (name === 'entries') seen.push([...url.searchParams], url.searchParams.size);
      else seen.push(url.searchParams[name](first, second));
    } catch (error) {
      seen.push(error.name);
    }
    if (looks) seen.push(look());
  }
  return [seen, look(), [...url.searchParams]];
}

const joined = (pieces, maxLength) =>
  fc.array(fc.constantFrom(...pieces), { maxLength }).map((all) => all.join(''));

const text = joined(
  [
    ...'ab1/\\?#@:&=+%."<~^| éß',
    '😀',
    '%20',
    '%41',
    '%2e',
    '%C3%A9',
    '..',
    '//',
    '80',
    '\t',
    'x y',
  ],
  5,
);
const field = joined([...'ab&=+?#/é', '😀', '\uffff', '\ud800', '%26', '%C3%A9', 'x y'], 3);
const scheme = fc.constantFrom('http:', 'HTTPS:', 'ws:', 'ftp:', 'file:', 'git:', 'blob:https:');
const host = fc.constantFrom('a.example', 'Bücher.example', '0x7f.1', '[::1]', '[1:0::2]', '', '<');
const url = fc
  .tuple(
    scheme,
    fc.constantFrom('//', '//', '//', '/', '', '/.//'),
    fc.constantFrom('', '', 'u@', 'u:p@', ':p@', 'u:p:q@r@'),
    host,
    fc.constantFrom('', '', ':80', ':443', ':8080', ':', ':65536'),
    fc.constantFrom('', '/', '/a/b', '?a=1&b=2&a=3', `?a=${'x'.repeat(300)}&b=%C3%A9`),
    text,
  )
  .map((pieces) => pieces.join(''));

onOneBackend(({ create }) => {
  const agrees = (seed, ...arbitraries) => {
    const tenant = create();
    tenant.evalSync(String(trace));
    const cases = fc.sample(fc.tuple(...arbitraries), { seed, numRuns: sized(3000, 100_000) });
    const source = `const cases = v8.deserialize(fs.readFileSync(0));
      process.stdout.write(JSON.stringify(cases.map((args) => (${trace})(...args))))`;
    const options = { input: serialize(cases), maxBuffer: Infinity };
    const right = JSON.parse(execFileSync(PEER, ['-e', source], options));
    assert.ok(right.filter((each) => each !== 'invalid').length > cases.length / 3);
    const wrong = cases
      .map((args, i) => [args, tenant.callSync('trace', args), right[i]])
      .filter(([, got, wanted]) => JSON.stringify(got) !== JSON.stringify(wanted));
    assert.equal(JSON.stringify(wrong.slice(0, 3)), '[]');
  };
  const none = fc.constant(undefined);

  it('parses as Node does', () => {
    agrees(1, url, none, fc.constant([]));
    agrees(2, fc.oneof(text, url), url, fc.constant([]));
  });

  it('has the setters and the searchParams of Node', () => {
    const setter = fc.tuple(
      fc.constant('set'),
      fc.constantFrom(...SETTERS.split(' ')),
      fc.oneof(text, url, host, scheme),
      none,
      fc.boolean(),
    );
    const names = 'append delete get getAll has set sort toString entries'.split(' ');
    const method = fc.tuple(
      fc.constant('call'),
      fc.constantFrom(...names),
      field,
      fc.option(field, { nil: undefined }),
      fc.boolean(),
    );
    agrees(3, url, none, fc.array(fc.oneof(setter, method, method), { maxLength: 8 }));
  });

  it('follows the standard in its corners', () => {
    const tenant = create();
    for (const [source, right] of [
      ['new URL("http://a/^").pathname', '/%5E'],
      ['new URL("data:a  ?b").pathname', 'a %20'],
      ['new URL("http://faß.example").host', 'xn--fa-hia.example'],
      ['new URL("blob:ftp://a/b").origin', 'null'],
      ['new URL("http://a/\\ud800").pathname', '/%EF%BF%BD'],
      ['new URL("http://a/??b=1").searchParams.get("?b")', '1'],
      ['new URLSearchParams("%ff=é%ff%").get("\\ud800")', 'é\ufffd%'],
      ['new URLSearchParams("%EF%BB%BFa=1").keys().next().value', '\ufeffa'],
      ['String(new URLSearchParams({ "\\ud800": 1, b: 2, "\\ud801": 3 }))', '%EF%BF%BD=3&b=2'],
      ['String(new URLSearchParams(null))', 'null='],
      ['URL.parse("b", "http://a").href', 'http://a/b'],
    ]) {
      assert.equal(tenant.evalSync(source), right, source);
    }
  });

  it('iterates over the fields as they are at each step', () => {
    const seen = create().evalSync(`const url = new URL('http://a/?a=1&b=2&c=3'), seen = [];
      for (const [name] of url.searchParams) {
        seen.push(name);
        if (name === 'a') url.search = 'x&y&z';
        if (name === 'y') url.searchParams.delete('x');
      }
      url.searchParams.forEach((value, name, all) => { seen.push(name); all.delete('z'); });
      [seen, url.href]`);
    assert.deepEqual(seen, [['a', 'y', 'y'], 'http://a/?y=']);
  });

  it('converts an argument before it reads the query', () => {
    const got = create().evalSync(`const url = new URL('http://a/?a=1');
      const name = (search) => ({ toString() { url.search = search; return 'a'; } });
      url.searchParams.size;
      [url.searchParams.get(name('a=2')), url.searchParams.getAll(name('a=3&a=4'))]`);
    assert.deepEqual(got, ['2', ['3', '4']]);
  });

  it('refuses what is not valid, and says which argument', () => {
    const tenant = create();
    for (const [source, message] of [
      ['new URL("no")', /^Invalid URL: no$/],
      ['new URL("a", "no")', /^Invalid base URL: no$/],
      ['new URL("http://a").href = "no"', /^Invalid URL: no$/],
      ['new URL()', /1 or more arguments/],
      ['new URLSearchParams().append("a")', /2 or more arguments/],
      ['new URLSearchParams([["a"]])', /a name and a value/],
      ['new URL(Symbol())', /Symbol/],
      ['URLSearchParams.prototype.keys.call({})', /./],
    ]) {
      assert.throws(() => tenant.evalSync(source), { name: 'TypeError', message }, source);
    }
    const vast = () => create({ memoryMb: 512 }).evalSync('new URL("é".repeat(2 ** 26 + 1))');
    assert.throws(vast, { name: 'RangeError' });
  });
});
