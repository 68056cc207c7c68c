// The part of the web-platform-tests that is quick and does not depend on time, beside Node 24.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { installPackages } from '../build/lib/packages.mjs';
import { ONE_BACKEND } from '../node-addon/test/support.mjs';
import { compare, keepsUp } from './compare.mjs';
import { nodeRunner, tenantRunner } from './runners.mjs';
import { fetchSuite, listTests } from './suite.mjs';

const SLOW =
  /^WebCryptoAPI\/(generateKey|wrapKey|derive_bits_keys\/(hkdf|pbkdf2))|^wasm\/jsapi|garbage-collection/;
const TIMED =
  /^(hr-time|performance-timeline|user-timing)\/(?!idl)|\/timers\/|abort\/timeout|(onmessage_|implied-)start/;

const root = await fetchSuite();
const tests = listTests(root).filter(({ id }) => !SLOW.test(id) && !TIMED.test(id));
const [isolation] = ONE_BACKEND;
const inTenant = await tenantRunner(root, { isolation });
const nodes = await installPackages('build/test/nodes');
const inNode = nodeRunner(root, join(nodes, 'node24/bin/node')).run;

for (const area of new Set(tests.map((test) => test.area))) {
  it(`passes each subtest of ${area} that Node does, apart from the exceptions`, async (context) => {
    const ofArea = tests.filter((test) => test.area === area);
    const [count] = await compare(ofArea, inTenant, inNode);
    context.diagnostic(`${count.tenant} in a tenant, ${count.node} in Node`);
    assert.ok(count.node > 0);
    assert.deepEqual(count.behind, []);
  });
}

it('notices a broken API, unless an exception covers it', async () => {
  const ofAtob = tests.filter(({ id }) => id.includes('/atob/'));
  const broken = await tenantRunner(root, { isolation, globals: { btoa: () => '' } });
  const [count] = await compare(ofAtob, broken, inNode);
  assert.ok(!keepsUp(count));
  assert.match(count.behind[0], /btoa/);
  const [excused] = await compare(ofAtob, broken, inNode, [{ file: /atob/, subtest: /btoa/ }]);
  assert.ok(keepsUp(excused));
  assert.equal(excused.excepted, count.behind.length);
});
