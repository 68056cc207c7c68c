// examples/bindings as an operator runs it: two servers that share one Redis.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { startRedis } from './redis.mjs';
import { ask, eventually, site, startServer, writeFiles } from './serving.mjs';
import { ROOT, temporaryFolder } from './support.mjs';

const EXAMPLE = join(ROOT, 'examples/bindings');

it('shares stores and crons between two replicas, through an outage, and stops', async (context) => {
  const redis = await startRedis(context);
  const folder = writeFiles(temporaryFolder(context), {
    'spy/index.js': site('return Response.json([Object.keys(env), (await env.KV.list()).keys])'),
    'clock/donky.json': { crons: ['* * * * * *'], fresh: true },
    'clock/index.js': `export default {
      scheduled: ({ scheduledTime }, env) => env.KV.put(crypto.randomUUID(), '', { metadata: scheduledTime }),
      fetch: async (_, env) => Response.json((await env.KV.list()).keys.map(({ metadata }) => metadata)),
    }`,
  });
  cpSync(join(EXAMPLE, 'sites'), folder, { recursive: true });
  const args = [folder, '--port=0', '--admin-port=0', '--bindings', join(EXAMPLE, 'index.mjs')];
  const replicas = await Promise.all(
    [1, 2].map(() => startServer(context, args, { REDIS_URL: redis.url })),
  );
  const [one, two] = replicas.map(({ url }) => ask.bind(undefined, url));

  const token = (await one('/auth/', { method: 'POST' })).body;
  const headers = { authorization: `Bearer ${token}` };
  const note = 'A note that is too long for one chunk. '.repeat(10_000);
  assert.equal((await two('/notes/a', { method: 'PUT', headers, body: note })).status, 204);
  assert.equal((await one('/notes/a', { headers })).body, note);
  assert.equal((await one('/notes/', { headers })).body, '["/a"]');
  assert.equal((await two('/notes/a')).status, 401);
  assert.equal((await two('/spy/')).body, '[["KV"],[]]');

  let times;
  await eventually(async () => (times = JSON.parse((await one('/clock/')).body)).length >= 3);
  assert.equal(new Set(times).size, times.length);

  await redis.stop();
  assert.equal((await one('/notes/a', { headers })).status, 500);
  await redis.start();
  await eventually(async () => (await two('/notes/a', { headers })).body === note);

  for (const { child } of replicas) child.kill('SIGTERM');
  assert.deepEqual(await Promise.all(replicas.map(({ exited }) => exited)), [0, 0]);
});
