// Runs only under QEMU, on Linux 6.1 and a CPU with protection keys.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Tenant } from '../../dist/index.js';
import { assertFails, onEachBackend } from './support.mjs';

it('refuses keys, says why, and picks spaces', () => {
  assertFails(() => new Tenant({ isolation: 'keys' }), 'ERR_DONKY_UNSUPPORTED', {
    message:
      /Linux 6\.1\.\S+ cannot deliver a signal while key 0 is denied; that takes 6\.12 or later/,
  });
  assert.equal(new Tenant().isolation, 'spaces');
});

onEachBackend(({ create, arm }) => {
  it('runs and contains tenants', () => {
    assertFails(() => arm().evalSync('read64(8n)'), 'ERR_DONKY_FAULT', { address: 8n });
    assertFails(() => create().evalSync('for (;;);', { timeoutMs: 50 }), 'ERR_DONKY_TIMEOUT');
    assert.equal(create().evalSync('1 + 1'), 2);
  });
});
