// The host's side of handles, given descriptions, exchanges and numbers that no sound engine sends.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { Call } from '../../dist/channel/call.js';
import { contentsOf } from '../../dist/channel/reading.js';
import { DonkyError, expose } from '../../dist/index.js';
import { Kind, methodNumber } from '../../dist/protocol/handles.js';
import { Outcome, ReplyKind, Service } from '../../dist/protocol/schema.js';
import { HOST } from '../../dist/tenant/tenant.js';
import { encode } from '../../dist/values/encode.js';
import { MalformedMessage } from '../../dist/values/reader.js';
import { onOneBackend, sized } from './support.mjs';

class Forged {
  constructor(...description) {
    this.description = description;
  }
}

/** What the host makes of a message that has a handle for each Forged. */
function receive(
  tenant,
  value,
  { kind = ReplyKind.invoke, outcome = Outcome.returned, functions } = {},
) {
  const describe = (each) => (each instanceof Forged ? each.description : undefined);
  const bytes = encode(outcome, value, { handles: { describe }, relayed: true });
  const call = new Call(1, { timeoutMs: Infinity, functions }, Infinity);
  return contentsOf({ kind, bytes, size: bytes.length }, call, tenant[HOST]);
}

onOneBackend(({ create }) => {
  it('takes no function that was not asked for, and none that is thrown', () => {
    const tenant = create();
    const fn = new Forged(Kind.function, 1, 1);
    const result = { kind: ReplyKind.return, functions: true };
    assert.equal(typeof receive(tenant, fn, result).values[1], 'function');
    for (const change of [
      { functions: false },
      { outcome: Outcome.threw },
      { kind: ReplyKind.uncaught },
    ]) {
      assert.throws(() => receive(tenant, fn, { ...result, ...change }), MalformedMessage);
    }
    const error = Object.assign(new Error('', { cause: fn }), { then: fn, retry: fn });
    assert.deepEqual(Object.getOwnPropertyNames(receive(tenant, error).values[1]).sort(), [
      'message',
      'stack',
    ]);
  });

  it('takes or refuses any descriptions, exchanges and numbers, and keeps its account', () => {
    const tenant = create({ onUnhandledRejection() {} });
    const host = tenant[HOST];
    const odd = fc.constantFrom(
      -1,
      0.5,
      NaN,
      2 ** 53,
      '1',
      null,
      1n,
      [],
      { length: 2 ** 32 },
      new Array(2 ** 32 - 1),
    );
    const number = fc.oneof({ arbitrary: fc.nat(6), weight: 9 }, odd);
    // Tickets are counted from the latest, so that many are in use.
    const ticket = (back) =>
      typeof back === 'number' ? host.handles.exports.last + 1 - back : back;
    const step = fc.tuple(fc.nat(5), number, number, number);
    const steps = [
      (kind, own, identity) => receive(tenant, [new Forged(kind, own, identity)]),
      (_, own, back) => receive(tenant, [new Forged(Kind.original, own, ticket(back))]),
      (kind, own) => receive(tenant, [new Forged(kind, new Forged(kind, own, own))]),
      (back, whole, audits) => {
        const forgotten = Array.isArray(whole) ? whole : [ticket(back), whole];
        host.functionAt(Service.handle).run([forgotten, false, audits]);
      },
      (back, method) => {
        if (!Number.isInteger(back) || !Number.isInteger(method)) return;
        const call = new Call(1, {}, Infinity);
        // A read fails if its ticket goes back meanwhile.
        Promise.allSettled([host.functionAt(methodNumber(ticket(back), method)).run([], call)]);
      },
      () => {
        const sending = host.newExporter(undefined, undefined);
        for (const each of [expose({ a() {} }), expose(() => 1), ReadableStream.from([1])])
          sending.describe(each);
      },
    ];
    const seen = new Set();
    const attempt = ([which, ...args]) => {
      try {
        const { error } = steps[which](...args) ?? {};
        if (error) throw error;
        seen.add('taken');
      } catch (error) {
        assert.ok(error instanceof MalformedMessage || error instanceof DonkyError, error);
        seen.add(error.constructor.name);
      }
    };
    for (const each of fc.sample(step, { seed: 1, numRuns: sized(5000, 50_000) })) attempt(each);
    assert.equal(seen.size, 3);
    tenant.reset();
    assert.equal(tenant.stats().hostMemoryBytes, 0);
  });
});
