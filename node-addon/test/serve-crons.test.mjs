// `scheduled()`, and which replica runs it.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { it } from 'node:test';
import { CRONS, parseCron } from '../../dist/serve/cron.js';
import { eventually, handlerFor, serve, writeFiles } from './serving.mjs';
import { onOneBackend } from './support.mjs';

const EACH_SECOND = '* * * * * *';
const TELLER = `let runs = 0;
  export default { scheduled({ cron, scheduledTime }, env, context) {
    const tell = () => console.log(JSON.stringify({ cron, scheduledTime, env, runs: ++runs }));
    context.waitUntil(new Promise((resolve) => setTimeout(resolve, 20)).then(tell));
  } }`;

const told = ({ logged }) => logged('console').map(({ message }) => JSON.parse(message));

it('finds the next time in UTC', () => {
  const next = (cron) =>
    new Date(parseCron(cron)(Date.parse('2026-03-28T23:59:30Z'))).toISOString();
  const expected = {
    '* * * * *': '2026-03-29T00:00',
    '30 2 * * *': '2026-03-29T02:30',
    '5/15 * * * *': '2026-03-29T00:05',
    '0 9 * * mon-FRI': '2026-03-30T09:00',
    '0 9 * * 1': '2026-03-30T09:00',
    '0 0 L * *': '2026-03-31T00:00',
    '0 0 * * FRI#2': '2026-04-10T00:00',
    '0 0 29 FEB *': '2028-02-29T00:00',
    ' 0  0 1 * * ': '2026-04-01T00:00',
    '@yearly': '2027-01-01T00:00',
  };
  for (const [cron, time] of Object.entries(expected)) assert.equal(next(cron), `${time}:00.000Z`);
});

it('refuses an expression that is too long', () => {
  assert.ok(CRONS.holds([`${'1,'.repeat(500)}1 * * * *`]));
  assert.throws(() => CRONS.holds([`${'1,'.repeat(600)}1 * * * *`]), /1024 characters/);
});

onOneBackend(({ isolation }) => {
  for (const fresh of [false, true]) {
    it(`runs a${fresh ? ' fresh' : ''} site that has had no request`, async (context) => {
      const config = `\uFEFF${JSON.stringify({ crons: [EACH_SECOND, '0 0 29 2 *'], env: { a: 1 }, fresh }, null, '\r\n')}`;
      const made = handlerFor(
        context,
        { 'a/index.js': TELLER, 'a/donky.json': config },
        { isolation },
      );
      await eventually(() => made.logged('scheduled').length >= 2);
      const [first, second] = told(made).sort((a, b) => a.scheduledTime - b.scheduledTime);
      const { scheduledTime } = made.logged('scheduled')[0];
      assert.deepEqual(
        { ...first, scheduledTime, runs: 1 },
        { cron: EACH_SECOND, scheduledTime, env: { a: 1 }, runs: 1 },
      );
      assert.ok(first.scheduledTime % 1000 === 0 && second.scheduledTime > first.scheduledTime);
      assert.equal(first.runs + second.runs, fresh ? 2 : 3);
      assert.match(
        await made.handler.metrics(),
        /^donky_scheduled_total{tenant="a",result="ok"} \d/m,
      );
    });
  }

  it('reads a donky.json again that it could not open', async (context) => {
    const files = { 'a/index.js': TELLER, 'a/donky.json': { crons: [EACH_SECOND] } };
    const made = handlerFor(context, files, { isolation });
    const { openSync } = fs;
    context.mock.method(fs, 'openSync', (path, ...rest) => {
      const fails = path.endsWith('donky.json') && made.logged('error').length === 0;
      if (!fails) return openSync(path, ...rest);
      throw Object.assign(new Error(), { code: 'EMFILE' });
    });
    await eventually(() => told(made).length > 0);
    assert.match(made.logged('error')[0].message, /donky\.json: EMFILE/);
  });

  it('follows a deploy, and stops at a drain', async (context) => {
    const made = handlerFor(context, { 'a/index.js': TELLER }, { isolation });
    for (const cron of [EACH_SECOND, '*/1 * * * * *']) {
      writeFiles(made.folder, { 'a/donky.json': { crons: [cron] } });
      await eventually(() => told(made).at(-1)?.cron === cron);
    }
    made.handler.drain();
    await made.handler.idle();
    const { length } = told(made);
    const witness = handlerFor(
      context,
      { 'a/index.js': TELLER },
      { isolation, defaults: { crons: [EACH_SECOND] } },
    );
    await eventually(() => told(witness).length >= 2);
    assert.equal(told(made).length, length);
  });

  it('runs each event on the replica that claims it, and on none that has no crons', async (context) => {
    const files = { 'a/index.js': TELLER, 'a/donky.json': { crons: [EACH_SECOND] } };
    const asked = [];
    const claimSchedule = async ({ site, cron, scheduledTime }) => {
      const key = [site, cron, scheduledTime].join();
      return asked.push(key) - 1 === asked.indexOf(key);
    };
    const start = (options) => handlerFor(context, files, { isolation, ...options });
    const replicas = [1, 2].map(() => start({ bindings: { claimSchedule } }));
    const [unasked, off] = [[start(), start()], start({ crons: false })];
    const times = (all) => all.flatMap(told).map(({ scheduledTime }) => scheduledTime);
    const hasRepeats = (list) => new Set(list).size < list.length;
    await eventually(
      () => hasRepeats(asked) && times(replicas).length >= 3 && hasRepeats(times(unasked)),
    );
    assert.equal(hasRepeats(times(replicas)), false);
    assert.deepEqual(off.logged('start'), []);
  });

  it('logs each way in which a run fails, and goes on', async (context) => {
    const crons = { crons: [EACH_SECOND], turnLimitMs: 200 };
    const handlers = {
      throws: ['scheduled() { throw new Error("thrown") }', /thrown/],
      rejects: [
        'scheduled: (_, env, context) => context.waitUntil(Promise.reject(new Error("late")))',
        /late/,
      ],
      spins: ['scheduled() { for (;;); }', /limit for one turn/],
      lacks: ['fetch: () => new Response()', /has no `scheduled`/],
      unclaimed: ['scheduled() {}', /claimSchedule failed.*no store/],
    };
    const files = Object.entries(handlers).flatMap(([name, [source]]) => [
      [`${name}/index.js`, `export default { ${source} }`],
      [`${name}/donky.json`, crons],
    ]);
    const claimSchedule = ({ site }) =>
      site !== 'unclaimed' ||
      Promise.reject(Object.assign(new Error('no store'), { url: 'hunter2' }));
    const { logged } = handlerFor(context, Object.fromEntries(files), {
      isolation,
      bindings: { claimSchedule },
    });
    for (const [name, [, pattern]] of Object.entries(handlers)) {
      const errors = () => logged('error').filter(({ tenant }) => tenant === name);
      await eventually(() => errors().length >= 2);
      assert.match(errors()[0].message, pattern);
      assert.doesNotMatch(errors()[0].message, /hunter2/);
    }
    assert.deepEqual(new Set(logged('scheduled').map(({ result }) => result)), new Set(['failed']));
  });

  it('names a cron that is not valid, without waiting for a request', async (context) => {
    const wrong = ['* * *', '61 * * * *', '0 0 30 2 *', '2030-01-01T00:00:00', 5];
    const files = wrong.flatMap((cron, i) => [
      [`${i}/index.js`, TELLER],
      [`${i}/donky.json`, { crons: [cron] }],
    ]);
    const { logged, status } = await serve(context, Object.fromEntries(files), { isolation });
    await eventually(() => logged('error').length === wrong.length);
    for (const { tenant, message } of logged('error')) {
      assert.ok(/donky\.json.*crons/.test(message) && message.includes(wrong[tenant]), message);
    }
    assert.equal(await status('/0/'), 503);
  });
});
