// Messages larger than the bridge, and an engine that breaks the protocol.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { ENGINE } from '../../dist/tenant/tenant.js';
import { OUT, assertFails, assertRejects, onEachBackend, until } from './support.mjs';

const BRIDGE = 128 * 1024;
const RING_PIECE = 16 * 1024;
const BROKEN = { message: /protocol|malformed/ };

onEachBackend(({ create }) => {
  it('carries messages of every size around that of the bridge, in all four directions', () => {
    const tenant = create({ globals: { echo: (text) => text } });
    tenant.evalSync('const relay = (text) => echo(text)');
    const sizes = Array.from({ length: 32 }, (_, i) => BRIDGE - 28 + i);
    for (const size of [...sizes, 2 * BRIDGE - 8, 9 * BRIDGE]) {
      const text = Buffer.alloc(size, 'abcdefg').toString();
      assert.ok(tenant.callSync('relay', [text]) === text, String(size));
    }
  });

  it('carries them in the background too, in order, and around the end of the rings', async () => {
    const tenant = create({ globals: { echo: async (text) => text } });
    tenant.evalSync('const seen = [], relay = (text) => (seen.push(text.length), echo(text))');
    const around = (size) => Array.from({ length: 16 }, (_, i) => size - 14 + i);
    const sizes = [...around(RING_PIECE), 1, 9 * BRIDGE, 2, ...around(BRIDGE), 3 * RING_PIECE, 0];
    const texts = sizes.map((size, i) => Buffer.alloc(size, `${i}abcdefg`).toString());
    const results = await Promise.all(texts.map((text) => tenant.call('relay', [text])));
    assert.ok(results.every((result, i) => result === texts[i]));
    assert.deepEqual(tenant.evalSync('seen'), sizes);
  });

  const rogue = (options) => create({ [ENGINE]: join(OUT, 'donky-rogue-engine'), ...options });

  it('takes a sound answer from the rogue engine', async () => {
    assert.equal(rogue().evalSync('behave'), 42);
    assert.equal(await rogue().eval('behave'), 42);
  });

  for (const misdeed of [
    'oversized',
    'garbage',
    'vast',
    'short',
    'overread',
    'no result',
    'unknown kind',
    'unknown function',
  ]) {
    it(`ends a tenant for a message that is hostile: ${misdeed}`, async () => {
      const [first, second] = [rogue(), rogue()];
      assertFails(() => first.evalSync(misdeed), 'ERR_DONKY_FAULT', BROKEN);
      await assertRejects(second.eval(misdeed), 'ERR_DONKY_FAULT', BROKEN);
      assert.deepEqual([first.disposed, second.disposed], [true, true]);
    });
  }

  for (const misdeed of ['ring position', 'invocation in the ring']) {
    it(`ends a tenant for a ring that is hostile: ${misdeed}`, async () => {
      const tenant = rogue();
      await assertRejects(tenant.eval(misdeed), 'ERR_DONKY_FAULT', BROKEN);
      assert.equal(tenant.disposed, true);
    });
  }

  it('ends an engine that claims new turns of lasting work, and never yields', async () => {
    const tenant = rogue({ background: true, turnLimitMs: 50, onUnhandledRejection() {} });
    assert.equal(await tenant.eval('endless turns'), 42);
    assertFails(
      () => tenant.evalSync('behave', { timeoutMs: Infinity }),
      'ERR_DONKY_DISPOSED',
      BROKEN,
    );
  });

  for (const [misdeed, what] of Object.entries({
    unclaimed: 'names no call',
    borrowed: 'names a call that is not open',
    flood: 'floods the ring',
  })) {
    it(`keeps the deadline, and ends an engine that spins and ${what}`, async () => {
      const tenant = rogue({ timeoutMs: 300, graceMs: 20, onUnhandledRejection() {} });
      await assert.rejects(tenant.eval(misdeed), { code: /^ERR_DONKY_(TIMEOUT|DISPOSED)$/ });
      await until(() => tenant.disposed);
    });
  }
});
