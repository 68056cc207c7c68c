// Runs in each contestant before a user's script, so that all have the same `console`, and describe
// a result in the same words. Lines are kept here, and printing them is no part of the time.
import inspect from 'object-inspect';

/** In characters, of a result and of a run's lines. */
const MOST_KEPT = 1_000_000;
const LOGGING = ['log', 'info', 'debug', 'warn', 'error', 'dir', 'table', 'trace', 'group'];
const SILENT = ['time', 'timeLog', 'timeEnd', 'count', 'countReset', 'groupEnd', 'clear'];

const { stringify } = JSON;
let output = '';

const describe = (/** @type {unknown} */ value) => inspect(value, { depth: 20 });
const textOf = (/** @type {unknown} */ value) =>
  typeof value === 'string' ? value : describe(value);

/** @param {unknown[]} values */
function log(...values) {
  if (typeof values[0] === 'string' && values.length > 1) {
    values[0] = values[0].replace(/%[sdifoO]/g, (mark) =>
      values.length > 1 ? textOf(values.splice(1, 1)[0]) : mark,
    );
  }
  const line = values.map(textOf).join(' ');
  if (output.length < MOST_KEPT) output += `${line}\n`;
}

const bench = {
  /** @type {unknown} the script's result */
  value: undefined,
  /** @type {() => unknown} the script, as a function */
  script: () => undefined,

  /** Ends a run. It gives a promise if the result is one, and never the result itself. */
  finish() {
    if (!(bench.value instanceof Promise)) return undefined;
    return bench.value.then((value) => void (bench.value = value));
  },

  again() {
    output = '';
    const running = bench.script.call(globalThis);
    return running instanceof Promise ? running.then(bench.finish) : bench.finish();
  },

  report: () =>
    stringify({
      result: describe(bench.value).slice(0, MOST_KEPT),
      output: output.slice(0, MOST_KEPT),
    }),
};

const methods = Object.fromEntries([
  ...LOGGING.map((name) => [name, log]),
  ...SILENT.map((name) => [name, () => {}]),
  [
    'assert',
    (/** @type {unknown[]} */ ...[holds, ...rest]) =>
      void (holds || log('Assertion failed', ...rest)),
  ],
]);
Object.defineProperty(globalThis, 'console', {
  value: methods,
  writable: true,
  configurable: true,
});
Object.defineProperty(globalThis, '$bench', { value: bench });
