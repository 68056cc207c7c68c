import assert from 'node:assert/strict';
import { it } from 'node:test';
import { SharedBuffer } from '../../dist/index.js';
import { Entry, runAlone, withDomains } from './domain-support.mjs';
import { BACKENDS, assertFails } from './support.mjs';

const DONKY_DENIED = 7n;

/** Shares `buffer`, and returns the domain's address for it. */
function attach(domain, buffer, options) {
  domain.share(buffer, options);
  const [code, address] = domain.callSync(Entry.attach, [buffer]);
  assert.equal(code, 0n);
  return address;
}

function assertFaults(domain, access, address) {
  const entry = access === 'read' ? Entry.load : Entry.store;
  assertFails(() => domain.callSync(entry, [address, 9]), 'ERR_DONKY_FAULT', { address, access });
}

it('has exactly the length asked for, and refuses a bad one', () => {
  assert.deepEqual(new SharedBuffer(5).bytes, new Uint8Array(5));
  assert.equal(new SharedBuffer(5).bytes.buffer.byteLength, 5);
  for (const length of [0, -1, 1.5, 2 ** 40])
    assert.throws(() => new SharedBuffer(length), RangeError);
  assert.throws(() => new SharedBuffer('1'), TypeError);
});

it('frees what is collected, and names its limit when nothing can be', () => {
  const source = `const count = () => fs.readFileSync('/proc/self/maps', 'utf8').split('donky-region').length - 1;
    // In functions of their own, because a suspended one keeps its temporaries.
    function fill() {
      const views = [];
      try {
        for (;;) { const buffer = new SharedBuffer(1); views.push(buffer.bytes); buffer.dispose() }
      } catch (error) { console.log(count(), error.code, /8192 shared buffers/.test(error.message)) }
    }
    function drop() { new SharedBuffer(1) }
    fill();
    await collect();
    drop();
    await collect();
    console.log(count(), fs.readdirSync('/proc/self/fd').length < 100)`;
  assert.equal(runAlone(BACKENDS[0], source), '8192 ERR_DONKY_LIMIT true\n0 true');
});

withDomains(({ isolation, create }) => {
  it('shows one memory to the host and to two domains', () => {
    const [writer, reader, buffer] = [create(), create(), new SharedBuffer(10_000)];
    const [to, from] = [attach(writer, buffer, { writable: true }), attach(reader, buffer)];
    buffer.bytes[9999] = 5;
    assert.equal(reader.callSync(Entry.load, [from + 9999n])[0], 5n);
    writer.callSync(Entry.store, [to + 1n, 6]);
    assert.equal(reader.callSync(Entry.load, [from + 1n])[0], 6n);
    assert.equal(buffer.bytes[1], 6);
    assertFaults(reader, 'write', from);
    assert.equal(buffer.bytes[0], 0);
  });

  it('gives nothing for an ID alone', () => {
    const [domain, buffer] = [create(), new SharedBuffer(1)];
    assert.equal(domain.callSync(Entry.attach, [buffer.id])[0], DONKY_DENIED);
    assert.throws(() => domain.share(buffer.bytes), TypeError);
  });

  for (const [name, access, revoke] of [
    ['sharing it again, read-only', 'write', (domain, buffer) => domain.share(buffer)],
    ['unshare()', 'read', (domain, buffer) => domain.unshare(buffer)],
    ['dispose()', 'read', (_, buffer) => buffer.dispose()],
    ['freeze()', 'write', (_, buffer) => buffer.freeze()],
    ['stash()', 'read', (_, buffer) => buffer.stash()],
  ]) {
    it(`takes the right to ${access} by ${name}, and keeps the host's view`, () => {
      const [domain, buffer] = [create(), new SharedBuffer(1)];
      const address = attach(domain, buffer, { writable: true });
      domain.callSync(Entry.store, [address, 1]);
      revoke(domain, buffer);
      assertFaults(domain, access, address);
      assert.equal(++buffer.bytes[0], 2);
    });
  }

  it('gives it back by thaw()', () => {
    const [domain, buffer] = [create(), new SharedBuffer(1)];
    const address = attach(domain, buffer, { writable: true });
    buffer.stash();
    buffer.thaw();
    domain.callSync(Entry.store, [address, 3]);
    assert.equal(buffer.bytes[0], 3);
  });

  it('refuses to share what has ended', () => {
    const [domain, buffer] = [create(), new SharedBuffer(1)];
    domain.share(buffer);
    buffer[Symbol.dispose]();
    buffer.dispose();
    domain.unshare(buffer);
    assert.ok(buffer.disposed);
    assertFails(() => domain.share(buffer), 'ERR_DONKY_DISPOSED');
    domain.dispose();
    assertFails(() => domain.share(new SharedBuffer(1)), 'ERR_DONKY_DISPOSED');
  });

  it('lives as long as a domain has it, and its view as long as that is reachable', () => {
    const source = `let domain = new Domain(IMAGE), buffer = new SharedBuffer(8);
      const view = buffer.bytes.subarray(4);
      domain.share(buffer, { writable: true });
      const address = domain.callSync(Entry.attach, [buffer])[1];
      buffer = null;
      await collect();
      domain.callSync(Entry.store, [address + 4n, 7]);
      domain = null;
      await collect();
      console.log(++view[0])`;
    assert.equal(runAlone(isolation, source), '8');
  });
});
