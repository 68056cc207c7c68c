// Runs n8n's published runtime, with the library whose path is given installed as `isolated-vm`.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const require = createRequire(join(process.env.DONKY_TEST_PEERS, 'index.js'));
const library = require(process.argv[2]);
let created = 0;
function Isolate(options) {
  created++;
  return new library.Isolate(options);
}
require.cache[require.resolve('isolated-vm')] = {
  loaded: true,
  exports: Object.create(library, { Isolate: { value: Isolate } }),
};

const { ExpressionEvaluator, IsolatedVmBridge } = require('@n8n/expression-runtime');
const evaluator = new ExpressionEvaluator({
  createBridge: () => new IsolatedVmBridge({ timeout: 3000, compileCache: true }),
  maxCodeCacheSize: 64,
});
await evaluator.initialize();
const caller = {};
await evaluator.acquire(caller);

const data = {
  $json: {
    user: { name: 'Ada', email: 'ada@example.com' },
    items: [10, 20, 30].map((price) => ({ price })),
    // Reading it evaluates another expression in the same isolate.
    get nested() {
      return evaluator.evaluate('{{ $json.items.length }}', data, caller);
    },
  },
};
const results = [
  '{{ $json.user.email.toUpperCase() }}',
  '{{ $json.items.reduce((sum, item) => sum + item.price, 0) }}',
  'Hello, {{ $json.user.name }}!',
  '{{ { names: Object.keys($json.user), last: $json.items[2] } }}',
  '{{ DateTime.fromISO("2020-02-28T12:00:00Z").toUTC().plus({ days: 2 }).toISO() }}',
  '{{ $json.nested + 1 }}',
  '{{ $json.absent.field }}',
  '{{ (() => { for (;;); })() }}',
  '{{ 6 * 7 }}',
].map((expression) => {
  try {
    return evaluator.evaluate(expression, data, caller);
  } catch (error) {
    return `${error.constructor.name}: ${error.message}`;
  }
});
await evaluator.release(caller);
await evaluator.dispose();
assert.ok(created > 0);
console.log(JSON.stringify(results));
