// What a site costs a server: the time of its first request, and its memory among thousands.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { familyMemory, kernelMemory } from '../processes.mjs';
import { donky, greeter, honoApp, startServer, warmUpClient, workerd } from '../site-servers.mjs';
import { median } from '../statistics.mjs';

/**
 * @typedef {import('../harness.mjs').Row} Row
 * @typedef {import('../harness.mjs').Setting} Setting
 * @typedef {import('../harness.mjs').Contestant} Contestant
 * @typedef {import('../site-servers.mjs').Command} Command
 */

const NODE = 'Node process';
const MOST_ROUNDS = 20;
const CONTAINER_BYTES = 2 * 2 ** 30;
const IN_FLIGHT = 32;

/** From its start to its exit, with nothing to run. @returns {Contestant} */
function nodeProcess() {
  const once = () => {
    const start = performance.now();
    assert.equal(spawnSync(process.execPath, ['-e', ''], { stdio: 'ignore' }).status, 0);
    return performance.now() - start;
  };
  return { sample: () => ({ value: median(Array.from({ length: 5 }, once)) }) };
}

/**
 * Each request is on a new connection, to a site that has never run, after a pause.
 * @param {Command} command
 * @param {{ count: number, pauseMs: number }} load
 * @returns {Promise<Contestant>}
 */
async function firstRequests(command, { count, pauseMs }) {
  await warmUpClient();
  const server = await startServer(command, count * MOST_ROUNDS, greeter);
  let next = 0;
  const sample = async () => {
    const firsts = [];
    for (let i = 0; i < count; i++, next++) {
      await sleep(pauseMs);
      firsts.push(await server.time(next));
    }
    await sleep(pauseMs);
    const later = await server.time(next - 1);
    return { value: median(firsts), columns: { 'a later request, ms': later } };
  };
  return { sample, close: server.close };
}

/** @type {(command: Command) => Contestant} */
const veryFirstRequest = (command) => ({
  async sample() {
    await warmUpClient();
    const server = await startServer(command, 1, greeter);
    await sleep(100);
    return { value: await server.time(0).finally(server.close) };
  },
});

/**
 * Starts every site, and then asks each twice more, in random order. None may have been retired.
 * @param {Command} command
 * @param {{ count: number, source: (name: string) => string, contained: boolean }} load
 * @returns {Contestant}
 */
const manySites = (command, { count, source, contained }) => ({
  async sample() {
    const kernelBefore = kernelMemory();
    const server = await startServer(command, count, source, contained ? CONTAINER_BYTES : 0);
    const askAll = async (/** @type {number} */ times) => {
      const keyed = Array.from({ length: times * count }, (_, i) => [Math.random(), i % count]);
      const order = keyed.sort(([a = 0], [b = 0]) => a - b).map(([, site = 0]) => site);
      const client = async () => {
        for (let site; (site = order.pop()) !== undefined;) await server.ask(site);
      };
      await Promise.all(Array.from({ length: IN_FLIGHT }, client));
    };
    try {
      await askAll(1);
      await askAll(2);
      // Memory is checked four times a second.
      await sleep(1000);
      assert.equal(server.stops(), 0, 'some sites were retired');
      const kib = familyMemory(server.pid) + kernelMemory() - kernelBefore;
      const columns = {
        'KiB for each site': kib / count,
        'MiB in its cgroup, if it has one': server.usage() / 2 ** 20,
      };
      return { value: kib / 1024, columns };
    } finally {
      await server.close();
    }
  },
});

/**
 * @param {Setting} setting
 * @returns {Row[]}
 */
export function siteRows(setting) {
  /** @type {(title: string, open: (command: Command) => Contestant | Promise<Contestant>) => Row} */
  const first = (title, open) => ({
    name: `A site's first request, ${title}`,
    unit: 'ms',
    baselines: [NODE, 'workerd'],
    targets: { spaces: 0.1 },
    mostRounds: MOST_ROUNDS,
    contestants: {
      ...Object.fromEntries(setting.backends.map((each) => [each, () => open(donky(each))])),
      workerd: () => open(workerd(setting, 'on demand')),
      [NODE]: nodeProcess,
    },
  });
  /** @type {(title: string, load: Parameters<typeof manySites>[1]) => Row} */
  const many = (title, load) => ({
    name: `${load.count.toLocaleString('en')} sites at once, ${title}`,
    unit: 'MiB',
    baselines: ['workerd'],
    rounds: 1,
    contestants: {
      // No process has room for that many under `keys`.
      spaces: () => manySites(donky('spaces'), load),
      workerd: () => manySites(workerd(setting, 'at its start'), { ...load, contained: false }),
    },
  });
  const rows = [
    first('100 ms after the last', (command) => firstRequests(command, { count: 5, pauseMs: 100 })),
    many('in 2 GiB', { count: setting.quick ? 100 : 2000, source: greeter, contained: true }),
    first('2 s after the last', (command) => firstRequests(command, { count: 1, pauseMs: 2000 })),
    first("which is its server's first too", veryFirstRequest),
    many('each a Hono app', { count: 500, source: honoApp, contained: false }),
  ];
  return setting.quick ? rows.slice(0, 2) : rows;
}
