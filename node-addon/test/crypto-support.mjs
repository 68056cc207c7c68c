// Runs the same function in the host's Node and in a tenant.
import assert from 'node:assert/strict';
import * as node from 'node:crypto';

/**
 * Gives `use` the module `node:crypto`, a function that describes what an action throws, and
 * `input`. It can name nothing else outside itself.
 */
export function inTenant(tenant, use, input) {
  tenant.evalSync(
    `var use = (input) => (${use})(process.getBuiltinModule('crypto'), ${failure}, input)`,
  );
  return tenant.call('use', [input]);
}

export async function inHost(use, input) {
  return structuredClone(await use(node, failure, input));
}

export async function assertSame(tenant, use, input) {
  const [got, wanted] = [await inTenant(tenant, use, input), await inHost(use, input)];
  assert.deepEqual(got, wanted);
}

/** What `make` gives on each side, `check` must take on the other, and on its own. */
export async function assertInteroperable(tenant, make, check) {
  for (const made of [await inTenant(tenant, make), await inHost(make)]) {
    await assertSame(tenant, check, made);
  }
}

async function failure(action) {
  try {
    await action();
  } catch (error) {
    return typeof error.code === 'string' ? error.code : error.name;
  }
  throw new Error(`It did not fail: ${action}`);
}
