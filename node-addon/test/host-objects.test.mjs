// The host's objects reach a tenant only by intent: not on errors, in a throw, or as bare instances.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { EventEmitter } from 'node:events';
import { readFileSync, renameSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { it } from 'node:test';
import { inspect } from 'node:util';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { DonkyError, TenantPool, createHandler } from '../../dist/index.js';
import ivm from '../../dist/isolated-vm/index.js';
import { ROOT, onOneBackend, temporaryFolder } from './support.mjs';

/** In the tenant: every string that can be reached from a value. */
const DUMP = `function dump(root) {
  const seen = new Set([root]);
  for (const value of seen) {
    if (Object(value) !== value) continue;
    if (value instanceof Map || value instanceof Set) for (const entry of value) seen.add(entry);
    if (ArrayBuffer.isView(value)) seen.add(String.fromCharCode(...value));
    for (const key of Reflect.ownKeys(value)) seen.add(key).add(value[key]);
  }
  return [...seen].filter((value) => Object(value) !== value).map(String).join('|');
}`;

const secret = () => ({ headers: { authorization: 'SECRET' } });

function OldError() {
  this.message = 'failed';
  this.config = secret();
}
Object.setPrototypeOf(OldError.prototype, Error.prototype);

/** Each says `failed`, and holds an object with a secret. */
const ERRORS = [
  () => Object.assign(new Error('failed'), { config: secret() }),
  () => Object.assign(new Error('failed'), { list: ['SECRET'], bytes: Buffer.from('SECRET') }),
  () => Object.assign(new Error('failed'), { map: new Map([['SECRET', 1]]), name: secret() }),
  () => Object.assign(new Error('', { cause: 'failed' }), { message: ['SECRET'] }),
  () => new Error('failed', { cause: secret() }),
  () => new Error('outer', { cause: ERRORS[0]() }),
  () => new AggregateError([ERRORS[0](), secret(), [secret()]]),
  () => new AggregateError([new AggregateError([ERRORS[4]()])]),
  () => Object.assign(new DOMException('failed', 'AbortError'), { config: secret() }),
  () => new OldError(),
  () => new Proxy(ERRORS[0](), {}),
  () => runInNewContext('Object.assign(new Error("failed"), { config })', { config: secret() }),
  () => Object.assign(new Error(`failed: ${new Error().stack}`), { trace: new Error().stack }),
];

const OTHER_THROWS = [
  () => ({ message: 'failed', config: secret(), stack: 'SECRET' }),
  () => ({ message: 'failed', cause: secret(), errors: [secret()] }),
  () => ({ cause: ERRORS[0]() }),
  () => Object.assign(Object.create(null), { code: 'failed', config: secret() }),
  () => Object.assign(Object.create({ message: 'failed' }), { config: secret() }),
  () => Object.assign(['failed', secret(), [secret()], ERRORS[0]()], { extra: secret() }),
  () => new Error('failed').stack,
];

function assertClean(text) {
  assert.match(text, /failed/);
  assert.doesNotMatch(text, /SECRET/);
  assert.ok(!text.includes(ROOT), text);
}

function thrownBy(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
  assert.fail('nothing was thrown');
}

class Database {
  password = 'SECRET';
  query() {}
}

onOneBackend(({ isolation, create }) => {
  /** What a script sees of `thrown`, by each way in which the host can throw it. */
  async function caught(thrown) {
    const fail = () => {
      throw thrown;
    };
    const tenant = create({
      globals: {
        fail,
        reject: async () => fail(),
        getter: () => Object.defineProperty({}, 'x', { get: fail, enumerable: true }),
      },
      console: { log: fail },
      modules: { resolve: (name) => (name === 'a' ? fail() : name), load: async () => fail() },
    });
    return tenant.eval(`${DUMP}
      Promise.all([fail, reject, getter, () => console.log(1), () => import('a'), () => import('b')]
        .map((action) => (async () => action())().then(() => 'nothing was thrown', dump)))`);
  }

  it('keeps the objects in whatever the host throws', async () => {
    for (const make of [...ERRORS, ...OTHER_THROWS]) (await caught(make())).forEach(assertClean);
    const collections = [new Map([['a', 'SECRET']]), new Set([secret()]), Buffer.from('SECRET')];
    for (const thrown of [...collections, Object.assign(() => {}, secret()), Symbol('SECRET')]) {
      for (const text of await caught(thrown)) assert.match(text, /threw what cannot be cloned/);
    }
  });

  it('passes on the primitives of what the host throws, and the errors in it', () => {
    let thrown;
    const tenant = create({
      globals: {
        fail() {
          throw thrown;
        },
      },
    });
    const seen = (value) => ((thrown = value), tenant.evalSync('try { fail() } catch (e) { e }'));
    for (const value of [
      'text',
      7n,
      null,
      {},
      ['a', 1],
      { message: 'no', status: 404, path: '/a' },
    ]) {
      assert.deepEqual(seen(value), value);
    }
    const cause = Object.assign(new Error('deep'), { name: 'Deep', code: 2 });
    const inner = Object.assign(new RangeError('inner', { cause }), { code: 1 });
    const { name, errors } = seen(new AggregateError([inner, {}, 'text']));
    assert.deepEqual(
      [name, errors[0].name, errors[0].code, errors[0].cause.name, errors[0].cause.code],
      ['AggregateError', 'RangeError', 1, 'Deep', 2],
    );
    assert.deepEqual(errors.slice(1), [undefined, 'text']);
  });

  it('keeps the objects on an error, wherever in a value that is', async () => {
    const nesting = fc.array(
      fc.constantFrom(
        (value) => ({ value }),
        (value) => [value],
        (value) => new Map([[value, 1]]),
        (value) => new Map([[1, value]]),
        (value) => new Set([value]),
      ),
      { maxLength: 4 },
    );
    const seen = async (make, wrappers) => {
      const value = wrappers.reduce((inner, wrap) => wrap(inner), make());
      const tenant = create({ globals: { value, give: () => value, promise: async () => value } });
      const texts = await tenant.eval(
        `${DUMP} promise().then((awaited) => [value, give(), awaited].map(dump))`,
      );
      [...texts, tenant.callSync('dump', [value])].forEach(assertClean);
      tenant.dispose();
    };
    await fc.assert(fc.asyncProperty(fc.constantFrom(...ERRORS), nesting, seen), {
      seed: 1,
      numRuns: 40,
      examples: ERRORS.map((make) => [make, []]),
    });
  });

  it("keeps the host's paths and addresses out of Node's errors and Donky's", async (context) => {
    const missing = join(temporaryFolder(context), 'SECRET file');
    const fault = new DonkyError('ERR_DONKY_FAULT', 'The tenant tried to read 0x7f00dead', {
      address: 0x7f00deadn,
      access: 'read',
    });
    for (const [error, expected] of [
      [thrownBy(() => readFileSync(missing)), /ENOENT: no such file or directory, open/],
      [thrownBy(() => renameSync(missing, `${missing}2`)), /ENOENT: .*, rename/],
      [thrownBy(() => execFileSync(missing)), /ENOENT: .*, spawnSync/],
      [thrownBy(() => createRequire(missing).resolve('./none')), /module: MODULE_NOT_FOUND/],
      [await import(missing).catch((error) => error), /module: ERR_MODULE_NOT_FOUND/],
      [fault, /tried to read an address/],
    ]) {
      const location = /SECRET|7f00dead|2130763437/;
      assert.match(inspect(error), location);
      for (const text of await caught(error)) {
        assert.match(text, expected);
        assert.ok(text.split('|').includes(error.code));
        assert.doesNotMatch(text, location);
      }
    }
  });

  it("refuses a class's instance in globals, and says where it is", async (context) => {
    class Rows extends Array {
      password = 'SECRET';
    }
    class Arrows {
      password = 'SECRET';
      query = () => {};
    }
    for (const [globals, message] of [
      [{ db: new Database() }, /^globals\.db is an instance of Database, /],
      [{ a: { b: [0, new Database()] } }, /^globals\.a\.b\.1 is an instance of Database/],
      [{ a: new Map([[1, new Database()]]) }, /^A value in globals is an instance of Database/],
      [new Database(), /^globals is an instance of Database/],
      [{ a: new Arrows() }, /instance of Arrows/],
      [{ a: new Rows() }, /instance of Rows/],
      [{ a: new (class Vault extends Map {})() }, /instance of Vault/],
      [{ a: new EventEmitter() }, /instance of EventEmitter/],
      [{ a: Object.create({ query() {} }) }, /instance of a class/],
      [{ a: Object.create(new Database()) }, /instance of Database/],
      [{ a: new Proxy(new Database(), {}) }, /instance of Database/],
      [{ a: runInNewContext('new (class Far {})()') }, /instance of Far/],
      [Object.defineProperty({}, 'a', { get: () => new Database(), enumerable: true }), /Database/],
    ]) {
      assert.throws(() => create({ globals }), { name: 'TypeError', message });
    }
    const globals = { db: new Database() };
    await assert.rejects(new TenantPool({ isolation, globals }).warm(), TypeError);
    assert.throws(() => createHandler(temporaryFolder(context), { defaults: { env: globals } }), {
      name: 'TypeError',
      message: /^env\.db is an instance of Database/,
    });
  });

  it('takes plain objects and built-in types in globals, from any context', () => {
    const source =
      '({ list: [1], map: new Map([[1, {}]]), set: new Set([1]), at: new Date(5), re: /a/ })';
    const globals = {
      near: (0, eval)(source),
      far: runInNewContext(source),
      bare: Object.assign(Object.create(Object.create(null)), { n: 1 }),
      bytes: Buffer.of(1),
      env: process.env,
    };
    assert.deepEqual(create({ globals }).evalSync('[near, far, bare, bytes, env.PATH]'), [
      globals.near,
      globals.near,
      { n: 1 },
      Uint8Array.of(1),
      process.env.PATH,
    ]);
  });

  it("copies an instance's own fields when the host passes or returns it", () => {
    class Row {
      id = 1;
    }
    const tenant = create({ globals: { find: () => new Row() } });
    tenant.evalSync('var both = (row) => [row, find()]');
    assert.deepEqual(tenant.callSync('both', [new Row()]), [{ id: 1 }, { id: 1 }]);
  });

  function ivmContext(context) {
    process.env.DONKY_ISOLATION = isolation;
    const isolate = new ivm.Isolate();
    context.after(() => isolate.dispose());
    const made = isolate.createContextSync();
    made.evalSync(DUMP);
    return made;
  }

  it("keeps the objects on the host's errors from an isolated-vm guest", (context) => {
    const guest = ivmContext(context);
    const catching = (thrown) =>
      guest.evalClosureSync('try { $0() } catch (e) { return dump(e) }', [
        () => {
          throw thrown;
        },
      ]);
    for (const make of ERRORS) {
      const copy = new ivm.ExternalCopy({ error: make() }).copyInto();
      assertClean(guest.evalClosureSync('return dump([$0, $1()])', [copy, make]));
      assertClean(`failed ${catching(make())}`);
    }
    assertClean(catching(new Error('failed').stack));
    const text = catching(thrownBy(() => readFileSync(join(ROOT, 'SECRET'))));
    assert.match(text, /ENOENT: no such file or directory, open(?!.*SECRET)/s);
  });

  it("relays one guest's error to another whole", (context) => {
    const [from, to] = [ivmContext(context), ivmContext(context)];
    const copy = from.evalSync(
      '[Object.assign(new Error("a", { cause: { n: 1 } }), { more: [Object.assign(new Error(), { n: 2 })] })]',
      { externalCopy: true },
    );
    const source = 'return $0[0].cause.n + $0[0].more[0].n';
    assert.equal(to.evalClosureSync(source, [copy.copyInto()]), 3);
  });
});
