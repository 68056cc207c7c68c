// Lets spares take the last descriptors, and then asks for those in another way. It prints how
// many it got. spares.test.mjs runs it in a process with limits of its own.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { SharedBuffer, Tenant } from '../../dist/index.js';
import { countSpaces } from './proc.mjs';

/** Calls `make` until a limit refuses it. */
function fill(make) {
  const made = [];
  assert.throws(
    () => {
      for (;;) made.push(make());
    },
    { code: 'ERR_DONKY_LIMIT' },
  );
  return made;
}

const create = () => new Tenant({ isolation: 'spaces' });
const tenants = fill(create);
for (const tenant of tenants.splice(-3)) tenant.dispose();

const makers = { buffers: () => new SharedBuffer(8), snapshots: () => tenants[0].snapshot() };
const report = {};
for (const [name, make] of Object.entries(makers)) {
  const count = () => fill(make).map((each) => each.dispose()).length;
  const alone = count();
  while (countSpaces() < tenants.length + 2) {
    create().dispose();
    await sleep(50);
  }
  report[name] = { alone, afterSpares: count() };
}
console.log(JSON.stringify(report));
