// The layer beside real isolated-vm, and under n8n's runtime. DONKY_TEST_PEERS has both.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { it } from 'node:test';
import { PATIENT, ROOT, onOneBackend } from './support.mjs';

const { DONKY_TEST_NODES: NODES, DONKY_TEST_PEERS: PEERS } = process.env;
const OURS = join(ROOT, 'dist/isolated-vm/index.js');
const REAL = join(PEERS, 'isolated-vm');

function run(node, script, library, isolation) {
  const args = ['--no-node-snapshot', join(ROOT, 'node-addon/test/isolated-vm', script), library];
  const env = { DONKY_ISOLATION: isolation, DONKY_TEST_PEERS: PEERS };
  const text = execFileSync(node, args, { env, encoding: 'utf8', timeout: PATIENT });
  // isolated-vm misspells this in its synchronous methods.
  return JSON.parse(text.replaceAll('Isolated is disposed', 'Isolate is disposed'));
}

const node24 = join(NODES, 'node24/bin/node');
const real = { programs: run(node24, 'run.mjs', REAL), n8n: run(node24, 'n8n.mjs', REAL) };

it('has hundreds of outcomes to compare', () => {
  assert.ok(Object.values(real.programs).flat().length > 300);
  assert.deepEqual(real.n8n.slice(0, 3), ['ADA@EXAMPLE.COM', 60, 'Hello, Ada!']);
});

onOneBackend(({ isolation }) => {
  it('does what isolated-vm does', () => {
    const ours = run(node24, 'run.mjs', OURS, isolation);
    for (const [name, outcomes] of Object.entries(real.programs)) {
      assert.deepEqual({ [name]: { ...ours[name] } }, { [name]: { ...outcomes } });
    }
  });

  it("evaluates n8n's expressions", () => {
    assert.deepEqual(run(node24, 'n8n.mjs', OURS, isolation), real.n8n);
  });
});
