// Times a user's script on every contestant, round after round.
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { inBalancedOrder, messageOf } from '../harness.mjs';
import { settle } from '../processes.mjs';
import { estimate } from '../statistics.mjs';
import { Remote } from './remote.mjs';

/**
 * @typedef {import('./contestant.mjs').Outcome} Outcome
 * @typedef {{ first: number, warm: number, outcome: Outcome }} Sample
 * @typedef {Awaited<ReturnType<typeof race>>} ScriptResult
 */

const GUEST = fileURLToPath(new URL('guest.mjs', import.meta.url));
const STARTING = { seconds: 60, failure: 'it did not start within a minute' };
const BASELINE = 'isolated-vm';

/**
 * A new engine runs the script once, and then again and again.
 * @param {Remote} remote
 * @param {import('./source.mjs').Script & { prelude: string }} script
 * @param {number} seconds for one run
 * @returns {Promise<Sample>}
 */
async function sampleOf(remote, script, seconds) {
  const limit = {
    seconds,
    failure: `it did not finish within ${seconds} s; --timeout allows more`,
  };
  await remote.ask('start', script.prelude, STARTING);
  await settle();
  const first = await remote.ask('first', script.first, limit);
  const outcome = await remote.ask('outcome', '', limit);
  const warm = await remote
    .ask('warm', script.warm, { ...limit, seconds: 2 * seconds + 1 })
    .catch((/** @type {Error} */ error) => {
      throw new Error(`when the script was run again in the same engine, ${error.message}`);
    });
  await remote.ask('end', '', limit);
  return { first, warm, outcome };
}

/**
 * @param {import('./source.mjs').Script} script
 * @param {string[]} names of the contestants
 * @param {import('../harness.mjs').Setting & { rounds: number, timeout: number }} setting
 * @param {(text: string) => void} progress
 */
export async function race(script, names, setting, progress) {
  const { rounds, timeout } = setting;
  const [guest] = buildSync({ entryPoints: [GUEST], bundle: true, write: false }).outputFiles;
  const prepared = { ...script, prelude: guest?.text ?? '' };
  const failures = /** @type {Record<string, string>} */ ({});
  const entries = names.map((name) => ({
    name,
    remote: new Remote(setting, name),
    samples: /** @type {Sample[]} */ ([]),
  }));
  const killAll = () => entries.forEach(({ remote }) => remote.kill());
  process.on('exit', killAll);

  // The round before the first pays for what happens once in a process, such as the base image.
  for (let round = -1; round < rounds; round++) {
    for (const { name, remote, samples } of round < 0 ? entries : inBalancedOrder(entries, round)) {
      if (name in failures) continue;
      if (round < 0) progress(`trying ${script.name} on ${name}`);
      try {
        samples.push(await sampleOf(remote, prepared, timeout));
      } catch (error) {
        failures[name] = messageOf(error);
        remote.kill();
      }
    }
    if (round >= 0 && entries.some(({ name }) => !(name in failures))) {
      progress(`${script.name}: round ${round + 1} of ${rounds}`);
    }
  }
  killAll();
  process.off('exit', killAll);

  const finished = entries.filter(({ name }) => !(name in failures));
  const baseline = finished.find(({ name }) => name === BASELINE) ?? finished[0];
  const results = finished.map(({ name, samples }) => {
    const timesOf = (/** @type {'first' | 'warm'} */ run) => {
      const [own = [], other = []] = [samples, baseline?.samples].map((each) =>
        each?.slice(1).map((sample) => sample[run]),
      );
      return { ms: estimate(own), speed: estimate(own.map((ms, i) => (other[i] ?? NaN) / ms)) };
    };
    const outcomes = new Set(samples.map((sample) => JSON.stringify(sample.outcome)));
    const { result = '', output = '' } = samples[0]?.outcome ?? {};
    return {
      name,
      first: timesOf('first'),
      warm: timesOf('warm'),
      result,
      output,
      varies: outcomes.size > 1,
    };
  });
  const agree =
    new Set(results.map(({ result, output }) => JSON.stringify([result, output]))).size < 2;
  return { script: script.name, rounds, baseline: baseline?.name, agree, results, failures };
}
