// The server's counters, without a server.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Metrics } from '../../dist/serve/metrics.js';
import { saying, writeFiles } from './serving.mjs';
import { temporaryFolder } from './support.mjs';

const MINUTE = 60_000;

it("adds up what workers have counted, in Prometheus's format", async (context) => {
  const [sum, part] = [0, 1].map(() => new Metrics(() => [], temporaryFolder(context)));
  for (const seconds of [0.25, 20]) {
    part.countRequest('a\\b', 404, seconds);
    part.countCpu('a\\b', 0.5);
    part.countScheduled('a\\b', 'ok');
    sum.add(JSON.parse(JSON.stringify(part.take())));
  }
  const lines = (await sum.text()).replaceAll('tenant="a\\\\b"', '').split('\n');
  for (const line of [
    '# TYPE donky_request_duration_seconds histogram',
    'donky_requests_total{,status="4xx"} 2',
    'donky_request_duration_seconds_bucket{,le="0.1"} 0',
    'donky_request_duration_seconds_bucket{,le="10"} 1',
    'donky_request_duration_seconds_bucket{,le="+Inf"} 2',
    'donky_request_duration_seconds_sum{} 20.25',
    'donky_request_duration_seconds_count{} 2',
    'donky_tenant_cpu_seconds_total{} 1',
    'donky_scheduled_total{,result="ok"} 2',
  ]) {
    assert.ok(lines.includes(line), line);
  }
});

it('forgets a site five minutes after it has left the folder', async (context) => {
  const folder = writeFiles(temporaryFolder(context), { 'kept/index.js': saying('') });
  const metrics = new Metrics(() => [], folder);
  for (const name of ['kept', 'back', 'gone']) metrics.countCpu(name, 1);
  const namesAfter = async (minutes) => {
    await metrics.prune(performance.now() + minutes * MINUTE);
    return (await metrics.text()).match(/(?<=cpu_seconds_total\{tenant=")\w+/g);
  };
  assert.deepEqual(await namesAfter(10), ['kept', 'back', 'gone']);
  writeFiles(folder, { 'back/index.js': saying('') });
  assert.deepEqual(await namesAfter(12), ['kept', 'back', 'gone']);
  assert.deepEqual(await namesAfter(16), ['kept', 'back']);
});

it('lets the event loop turn during a large scrape', async (context) => {
  const metrics = new Metrics(() => [], temporaryFolder(context));
  for (let i = 0; i < 20_000; i++) metrics.countRequest(`site-${i}`, 200, 0);
  let turned = false;
  setImmediate(() => (turned = true));
  const text = await metrics.text();
  assert.ok(turned);
  assert.equal(text.match(/^donky_requests_total/gm).length, 20_000);
});
