// Mistakes get one clear message.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Tenant } from '../../dist/index.js';
import { BACKENDS, ROOT, assertFails, runNode } from './support.mjs';

for (const [options, name, message] of [
  [null, 'TypeError', 'The options must be an object, not null'],
  [
    { memoryMB: 64 },
    'TypeError',
    /^Unknown option 'memoryMB'; the options are isolation, keyGroup, memoryMb, /,
  ],
  [{ memoryMb: '64' }, 'TypeError', "memoryMb must be a whole number from 16 to 4096, not '64'"],
  [{ memoryMb: 8 }, 'RangeError', 'memoryMb must be a whole number from 16 to 4096, not 8'],
  [
    { timeoutMs: 0 },
    'RangeError',
    'timeoutMs must be a positive number of milliseconds, or Infinity, not 0',
  ],
  [{ timeoutMs: NaN }, 'RangeError', /^timeoutMs must be .* not NaN$/],
  [
    { isolation: 'none' },
    'RangeError',
    "isolation must be 'auto', 'keys', 'pages', 'riscv' or 'spaces', not 'none'",
  ],
  [{ modules: {} }, 'RangeError', /^modules must be an object with the method load/],
  [{ fetch: true }, 'TypeError', /^fetch must be an object such as/],
  ...['**', 'https://a*.example.com', 'example.com', 'https://example.com/api', 'file:///'].map(
    (origin) => [
      { fetch: { allowedOrigins: [origin] } },
      'RangeError',
      `Each of allowedOrigins must be an origin, such as 'https://example.com', 'https://*.example.com' or '*', not '${origin}'`,
    ],
  ),
  [{ globals: new Map() }, 'TypeError', /^globals must be an object of names and values/],
  [
    { globals: { a: Symbol('a') } },
    'DataCloneError',
    'Symbol(a) could not be cloned. It is at globals.a',
  ],
  [
    { console: { log: 1 } },
    'RangeError',
    /^console must be false, or an object with any of the methods log, /,
  ],
]) {
  it(`refuses options with ${name}: ${message}`, () =>
    assert.throws(() => new Tenant(options), { name, message }));
}

it('checks the arguments of a call', () => {
  const tenant = new Tenant({ memoryMb: undefined, timeoutMs: 1e300 });
  assert.throws(() => tenant.evalSync(42), { message: 'The source must be a string, not 42' });
  assert.throws(
    () => tenant.evalSync('1', { timeout: 5 }),
    /Unknown option 'timeout'; the options are timeoutMs/,
  );
  assert.throws(() => tenant.callSync('String', 1), { message: 'The arguments must be an array' });
  assert.equal(tenant.evalSync('1'), 1);
});

const [AUTO, OTHER, FOREIGN] =
  process.arch === 'riscv64' ? ['riscv', 'riscv', 'spaces'] : ['spaces', 'pages', 'riscv'];

it(`picks ${AUTO} on this CPU, and never swaps a backend that was asked for`, () => {
  const hasKeys = BACKENDS.includes('keys');
  assert.equal(new Tenant({ isolation: 'auto' }).isolation, AUTO);
  const ask = () => new Tenant({ isolation: 'keys' }).isolation;
  if (hasKeys) assert.equal(ask(), 'keys');
  else
    assertFails(ask, 'ERR_DONKY_UNSUPPORTED', {
      message: /^Isolation 'keys' is not available: .*(no protection keys|6\.12|needs x86-64)/,
    });
  assertFails(() => new Tenant({ isolation: FOREIGN }), 'ERR_DONKY_UNSUPPORTED', {
    message: new RegExp(`^Isolation '${FOREIGN}' is not .* needs .*, and this is ${process.arch}$`),
  });
});

const CREATE = `try { console.log(new (require(process.argv[1]).Tenant)().isolation) } catch (e) { console.log(e.code, e.message) }`;

it('takes its default from DONKY_ISOLATION', () => {
  const given = (value) =>
    runNode(['-e', CREATE, ROOT], { env: { DONKY_ISOLATION: value } }).stdout;
  assert.equal(given(OTHER), `${OTHER}\n`);
  assert.match(
    given('page'),
    /DONKY_ISOLATION must be 'auto', 'keys', 'pages', 'riscv' or 'spaces', not 'page'/,
  );
});

it('names an unsupported platform', () => {
  const pretend = `Object.defineProperty(process, 'platform', { value: 'darwin' });`;
  assert.equal(
    runNode(['-e', pretend + CREATE, ROOT]).stdout,
    `ERR_DONKY_UNSUPPORTED Donky needs Linux on x86-64 or riscv64, and this is darwin on ${process.arch}\n`,
  );
});
