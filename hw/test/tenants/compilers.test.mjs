// Each of V8's compilers makes code that runs on RV64GC, in a domain.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import { ENGINE } from '../../../dist/tenant/tenant.js';
import { OUT, onEachBackend } from '../../../node-addon/test/support.mjs';
import { WASM } from '../../../node-addon/test/wasm.mjs';

// Nothing forces a tier. The function climbs by being called.
const CLIMB = `function mix(a, b) {
    let hash = a;
    for (let i = 0; i < 4; i++) hash = Math.imul(hash ^ b, 31) + Math.clz32(hash) + Math.floor(b / 7) | 0;
    return hash;
  }
  var tier = () => %ActiveTierIsTurbofan(mix) ? 'Turbofan' : %ActiveTierIsMaglev(mix) ? 'Maglev'
    : %ActiveTierIsSparkplug(mix) ? 'Sparkplug' : 'Ignition';
  var climb = () => {
    const answers = {};
    for (let i = 0; i < 1e6 && !answers.Turbofan; i++) answers[tier()] = mix(12345, 678);
    return answers;
  };
  %NeverOptimizeFunction(climb);
  // Sparkplug waits for a batch of functions.
  for (let i = 0; i < 20; i++) mix(12345, 678);
  0`;

const MIX = new Function(`${CLIMB.slice(0, CLIMB.indexOf('var tier'))} return mix`)();

// (func (result i32) (i32x4.extract_lane 0 (i32x4.splat (i32.const 1))))
const SIMD = Buffer.from('0061736d010000000105016000017f030201000a0b0109004101fd11fd1b000b', 'hex');

onEachBackend(({ create }) => {
  const withV8sFunctions = (options) =>
    create({ [ENGINE]: join(OUT, 'donky-unsealed-engine'), ...options });

  for (const backgroundThreads of [0, 1]) {
    it(`climbs from Ignition to Turbofan and back, with ${backgroundThreads} threads`, () => {
      const tenant = withV8sFunctions({ backgroundThreads });
      tenant.evalSync(CLIMB);
      const answers = tenant.callSync('climb');
      const tiers = ['Ignition', 'Maglev', 'Turbofan'];
      assert.deepEqual(
        tiers.map((name) => answers[name]),
        tiers.map(() => MIX(12345, 678)),
      );
      assert.equal(tenant.evalSync("mix('5', 0.5)"), MIX('5', 0.5));
      assert.notEqual(tenant.callSync('tier'), 'Turbofan');
    });
  }

  it("runs Sparkplug's code", () => {
    const tenant = withV8sFunctions();
    tenant.evalSync(CLIMB);
    assert.deepEqual(tenant.evalSync('%CompileBaseline(mix); [tier(), mix(12345, 678)]'), [
      'Sparkplug',
      MIX(12345, 678),
    ]);
  });

  it('runs Wasm by Liftoff, and then by Turbofan', () => {
    const tenant = withV8sFunctions({ backgroundThreads: 0, globals: { WASM } });
    tenant.evalSync(`var { divide } = new WebAssembly.Instance(new WebAssembly.Module(WASM)).exports;
      var state = () => [divide(-91, 7), %IsLiftoffFunction(divide), %IsTurboFanFunction(divide)]`);
    assert.deepEqual(tenant.callSync('state'), [-13, true, false]);
    tenant.evalSync(
      'for (let i = 0; i < 1e4 && !state()[2]; i++) for (let j = 0; j < 1e3; j++) divide(j, 3)',
    );
    assert.deepEqual(tenant.callSync('state'), [-13, false, true]);
    assert.throws(() => tenant.evalSync('divide(1, 0)'), /divide by zero/);
  });

  it("refuses Wasm's SIMD, in the way that a script can test for", () => {
    const tenant = create({ globals: { SIMD } });
    assert.equal(tenant.evalSync('WebAssembly.validate(SIMD)'), false);
    assert.throws(() => tenant.evalSync('new WebAssembly.Module(SIMD)'), {
      name: 'CompileError',
      message: /Wasm SIMD unsupported/,
    });
  });
});
