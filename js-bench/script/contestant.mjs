// The process in which one contestant runs a user's script, a step at a time. See remote.mjs.
import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { NEVER_SETTLES, scriptEngines } from '../engines.mjs';
import { sum } from '../statistics.mjs';

/**
 * @typedef {{ result: string, output: string }} Outcome
 * @typedef {typeof steps} Steps
 */

/** The warm runs go on for this long, and the first half of them only warm the engine up. */
const WARM_MS = 200;
/** The script's name in a stack. */
const FILENAME = 'your-script';

const [setting = '', contestant = ''] = process.argv.slice(2);
const create = scriptEngines(JSON.parse(setting))[contestant] ?? assert.fail(contestant);
/** @type {import('../engines.mjs').Engine | undefined} */
let current;
const engine = () => current ?? assert.fail();

/** @param {string} source */
async function time(source, filename = 'bench') {
  const start = engine().now();
  await engine().run(source, { untilIdle: true, filename });
  return engine().now() - start;
}

const steps = {
  /** @param {string} prelude */
  async start(prelude) {
    current = await create();
    await time(`${prelude}\n;0`);
  },
  first: (/** @type {string} */ source) => time(source, FILENAME),
  /** @returns {Outcome} */
  outcome: () => JSON.parse(String(engine().run('$bench.report()'))),
  /** @param {string} definition */
  async warm(definition) {
    await time(definition, FILENAME);
    const times = [];
    const end = performance.now() + WARM_MS;
    while (times.length < 2 || performance.now() < end) times.push(await time('$bench.again()'));
    const kept = times.slice(times.length >> 1);
    return sum(kept) / kept.length;
  },
  end: () => engine().dispose(),
};

/** @type {(thrown: unknown) => string} */
function textOf(thrown) {
  if (!(thrown instanceof Error)) return `it threw ${inspect(thrown)}`;
  const { name, message, stack, code } = /** @type {NodeJS.ErrnoException} */ (thrown);
  if (name === 'QuickJSUnwrapError') return textOf(thrown.cause);
  if (code === 'ERR_DONKY_UNSUPPORTED' && message.includes('promise')) return NEVER_SETTLES;
  const line = new RegExp(`${FILENAME}:(\\d+)`).exec(stack ?? '')?.[1];
  return `${name}: ${message}${line ? `, at line ${line}` : ''}`;
}

process.on('message', async (message) => {
  const [step, argument] = /** @type {[keyof Steps, string]} */ (message);
  try {
    process.send?.({ value: await steps[step](argument) });
  } catch (thrown) {
    process.send?.({ failure: textOf(thrown) });
  }
});
process.on('disconnect', () => process.exit());
