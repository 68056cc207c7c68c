// Messages larger than the bridge, and an engine that breaks the protocol.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { ENGINE } from '../../dist/tenant/tenant.js';
import { ROOT, assertFails, onEachBackend } from './support.mjs';

const BRIDGE = 128 * 1024;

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

  const rogue = () => create({ [ENGINE]: join(ROOT, 'out/donky-rogue-engine') });

  it('takes a sound answer from the rogue engine', () => {
    assert.equal(rogue().evalSync('behave'), 42);
  });

  for (const misdeed of [
    'oversized',
    'garbage',
    'flood',
    'overread',
    'short',
    'unknown call',
    'unknown function',
  ]) {
    it(`ends a tenant for a message that is hostile: ${misdeed}`, () => {
      const tenant = rogue();
      assertFails(() => tenant.evalSync(misdeed), 'ERR_DONKY_FAULT', {
        message: /protocol|malformed/,
      });
      assert.equal(tenant.disposed, true);
    });
  }
});
