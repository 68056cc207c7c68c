// One limit counts every kind of memory, and garbage never reaches it.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { arenaOf } from './proc.mjs';
import { MB, assertFails, onEachBackend, until } from './support.mjs';
import { WASM } from './wasm.mjs';

onEachBackend(({ create }) => {
  it('gives back the scratch space of a large BigInt', async () => {
    const tenant = create();
    tenant.evalSync("var digits = '7'.repeat(4e6); digits.indexOf('8')");
    const before = tenant.stats().memoryBytes;
    tenant.evalSync('BigInt(digits) > 0n');
    assert.ok(tenant.stats().peakMemoryBytes > before + 8 * MB);
    await until(() => tenant.stats().memoryBytes < before + 5 * MB);
  });
});

const HOARDS = {
  objects: 'kept.push({ i })',
  'large arrays': 'kept.push(Array(1e5).fill(i))',
  'compiled code':
    'kept.push(RegExp(`(a|b)*${i}` + "c?".repeat(500))); kept[i].test("a"); kept[i].test("a")',
  'WebAssembly code':
    'kept.push(new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.of(...WASM.slice(0, 8), 0, 3, 0, i, i >> 8))))',
  'Intl objects': 'kept.push(new Intl.DateTimeFormat("de", { dateStyle: "long" }))',
  "the parser's zones": 'eval("[" + "a,".repeat(2e6) + "]")',
};

const REFUSED = {
  'large buffers': 'kept.push(new Uint8Array(1 << 20).fill(1))',
  'WebAssembly memory':
    '(kept[0] ??= new WebAssembly.Memory({ initial: 1 })).grow(16); new Uint8Array(kept[0].buffer).fill(1)',
};

// Each makes several times the limit in all.
const LITTER = {
  'large buffers': 'for (let i = 0; i < 100; i++) new Uint8Array(1 << 20)',
  'small buffers': 'for (let i = 0; i < 2000; i++) new Uint8Array(50000)',
  'WebAssembly memory': 'for (let i = 0; i < 100; i++) new WebAssembly.Memory({ initial: 16 })',
  'Intl objects':
    'for (let i = 0; i < 4000; i++) new Date(i).toLocaleDateString("de", { month: "long" })',
  'old objects beside a live buffer':
    'const live = new Uint8Array(12 << 20), ring = []; for (let i = 0; i < 8000; i++) ring[i % 200] = Array(2500).fill(i)',
};

onEachBackend(({ create, arm }) => {
  for (const [kind, step] of Object.entries(HOARDS)) {
    it(`ends a tenant that hoards ${kind}`, () => {
      const [tenant, other] = [create({ memoryMb: 16, globals: { WASM } }), create()];
      assertFails(
        () => tenant.evalSync(`const kept = []; for (let i = 0; ; i++) { ${step} }`),
        'ERR_DONKY_MEMORY_LIMIT',
        {
          message: /16 MiB/,
        },
      );
      assert.ok(tenant.stats().peakMemoryBytes <= 16 * MB);
      assert.equal(other.evalSync('1 + 1'), 2);
    });
  }

  for (const [kind, step] of Object.entries(REFUSED)) {
    it(`counts ${kind}, and refuses more with a RangeError`, () => {
      const tenant = arm({ memoryMb: 32 });
      const resident = () =>
        arenaOf(tenant).reduce((sum, mapping) => sum + mapping.anonymousBytes, 0);
      assert.ok(resident() < 8 * MB);
      assert.throws(() => tenant.evalSync(`const kept = []; for (;;) { ${step} }`), RangeError);
      const { memoryBytes } = tenant.stats();
      assert.ok(memoryBytes > 24 * MB && memoryBytes <= 32 * MB, String(memoryBytes));
      assert.ok(resident() > 16 * MB && resident() <= memoryBytes, String(resident()));
    });
  }

  for (const [kind, script] of Object.entries(LITTER)) {
    it(`collects ${kind} before they reach the limit`, () => {
      assert.equal(create({ memoryMb: 32 }).evalSync(`${script}; 'done'`), 'done');
    });
  }

  it('goes on collecting early after it has once been nearly full', () => {
    const tenant = create({ memoryMb: 128 });
    tenant.evalSync(`let kept = [];
      new Intl.DateTimeFormat('de', { month: 'long' });
      try { for (;;) kept.push(new Uint8Array(1 << 20)) } catch {}`);
    tenant.evalSync('kept = null; new Uint8Array(8 << 20).length');
    assert.equal(
      tenant.evalSync(`${LITTER['Intl objects']}; ${LITTER['Intl objects']}; 'done'`),
      'done',
    );
  });

  it('counts exactly what the kernel lets the tenant write', () => {
    const tenant = arm();
    tenant.evalSync('const kept = [new Uint8Array(3e6), Array(1e6).fill(0), new Intl.Collator()]');
    const writable = arenaOf(tenant)
      .filter((mapping) => mapping.permissions[1] === 'w')
      .reduce((sum, mapping) => sum + Number(mapping.end - mapping.begin), 0);
    // The rest has been made read-only since it was written.
    const rest = tenant.stats().memoryBytes - writable;
    assert.ok(rest >= 0 && rest < 3 * MB, String(rest));
  });

  it('never gives out stale bytes', () => {
    const script = `let stale = false;
      for (let i = 0; i < 40; i++) {
        for (const { buffer } of [new WebAssembly.Memory({ initial: 16 }), new Uint8Array(1 << 20), new Uint8Array(999)]) {
          const bytes = new Uint8Array(buffer);
          stale ||= bytes.includes(7);
          bytes.fill(7);
        }
      }
      stale`;
    assert.equal(create({ memoryMb: 24 }).evalSync(script), false);
  });

  it('ends a tenant that is sent more than it can hold', () => {
    assertFails(
      () => create({ memoryMb: 16 }).callSync('String', ['x'.repeat(20 * MB)]),
      'ERR_DONKY_MEMORY_LIMIT',
    );
  });
});
