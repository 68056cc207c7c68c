import assert from 'node:assert/strict';
import {
  constants as flags,
  mkdirSync,
  readFileSync,
  readdirSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { constants } from 'node:os';
import { it } from 'node:test';
import { Entry, withDomains } from './domain-support.mjs';
import { assertFails, temporaryFolder } from './support.mjs';

const [EPERM, ENOENT, EACCES] = ['EPERM', 'ENOENT', 'EACCES'].map((name) => -constants.errno[name]);

function use(domain, entry, ...texts) {
  domain.writeBridge(`${texts.join('\0')}\0`);
  return Number(domain.callSync(entry)[0]);
}

/** A folder with `open/a`, `open-secret`, and `open/link`, which leads to that. */
function makeFiles(context) {
  const root = realpathSync(temporaryFolder(context));
  const [open, secret] = [`${root}/open`, `${root}/open-secret`];
  mkdirSync(open);
  writeFileSync(`${open}/a`, 'hello');
  writeFileSync(secret, 'secret');
  symlinkSync(secret, `${open}/link`);
  return { root, open, secret };
}

withDomains(({ create }) => {
  it('denies every file until it has a filter, and again after null', (context) => {
    const [domain, { root, secret }] = [create(), makeFiles(context)];
    const denied = domain.stats().deniedSystemCalls;
    assert.equal(use(domain, Entry.readFile, secret), EPERM);
    assert.equal(domain.stats().deniedSystemCalls, denied + 1);
    domain.setFilter({ read: [root] });
    assert.equal(use(domain, Entry.readFile, secret), 6);
    assert.equal(new TextDecoder().decode(domain.readBridge(6)), 'secret');
    domain.setFilter(null);
    assert.equal(use(domain, Entry.readFile, secret), EPERM);
  });

  it('`read` allows reading a folder, and nothing more', (context) => {
    const { open, secret } = makeFiles(context);
    const domain = create({ filter: { read: [open] } });
    assert.equal(use(domain, Entry.readFile, `${open}/a`), 5);
    assert.equal(use(domain, Entry.listFolder, open), 4);
    for (const path of [secret, `${open}/../open-secret`, `${open}/link`])
      assert.equal(use(domain, Entry.readFile, path), EPERM);
    for (const entry of [Entry.writeFile, Entry.remove, Entry.rename, Entry.makeFolder])
      assert.equal(use(domain, entry, `${open}/a`, `${open}/b`), EPERM);
    assert.equal(readFileSync(`${open}/a`, 'utf8'), 'hello');
  });

  it('`write` allows changing a folder, and nothing outside it', (context) => {
    const { open, secret } = makeFiles(context);
    const domain = create({ filter: { write: [open] } });
    assert.equal(use(domain, Entry.makeFolder, `${open}/new`), 0);
    assert.equal(use(domain, Entry.writeFile, `${open}/b`, 'text'), 0);
    assert.equal(use(domain, Entry.rename, `${open}/b`, `${open}/new/c`), 0);
    assert.equal(use(domain, Entry.remove, `${open}/a`), 0);
    assert.equal(readFileSync(`${open}/new/c`, 'utf8'), 'text');
    assert.equal(use(domain, Entry.writeFile, `${open}/link`, 'text'), EPERM);
    assert.equal(use(domain, Entry.rename, secret, `${open}/mine`), EPERM);
    assert.equal(use(domain, Entry.rename, `${open}/new/c`, secret), EPERM);
    assert.deepEqual(readdirSync(open).sort(), ['link', 'new']);
    assert.equal(readFileSync(secret, 'utf8'), 'secret');
  });

  it('matches strings, prefixes, numbers and bits', (context) => {
    const { open } = makeFiles(context);
    const domain = create({
      filter: [
        { syscall: 'openat', args: [null, `${open}/a`, flags.O_RDONLY] },
        { syscall: 'openat', args: [null, `${open}/log`, { mask: 3, value: flags.O_WRONLY }] },
        { syscall: 'read' },
        { syscall: 'write', args: [{ beneath: open }, { prefix: 'info:' }] },
      ],
    });
    assert.equal(use(domain, Entry.readFile, `${open}/a`), 5);
    assert.equal(use(domain, Entry.writeFile, `${open}/a`, 'info: x'), EPERM);
    assert.equal(use(domain, Entry.writeFile, `${open}/log`, 'error: x'), EPERM);
    assert.equal(use(domain, Entry.writeFile, `${open}/log`, 'info: x'), 0);
    assert.equal(use(domain, Entry.readFile, `${open}/log`), EPERM);
  });

  it('asks a function about what the rules do not allow', (context) => {
    const { open, secret } = makeFiles(context);
    const [domain, asked] = [create(), []];
    let verdict;
    domain.setFilter({
      rules: [{ syscall: 'read' }, { syscall: 'fstat' }],
      decide({ name, args }) {
        asked.push([name, args[1].text, args[2].value]);
        return verdict;
      },
    });
    const results = [true, false, undefined, 'EACCES'].map((answer) => {
      verdict = answer;
      return use(domain, Entry.readFile, `${open}/link`);
    });
    assert.deepEqual(results, [6, EPERM, EPERM, EACCES]);
    assert.deepEqual(asked, Array(4).fill(['openat', secret, 0n]));
    verdict = { result: 1234 };
    assert.equal(use(domain, Entry.userId), 1234);
  });

  it('opens the path that the function saw, whatever it does to its copy', (context) => {
    const { open } = makeFiles(context);
    const domain = create({ filter: ({ args }) => (args[1].bytes?.fill(47), true) });
    assert.equal(use(domain, Entry.readFile, `${open}/a`), 5);
  });

  it('filters the start-up', () => {
    const startUp = (filter) => Number(create({ filter }).callSync(Entry.startUp)[0]);
    assert.equal(startUp(null), EPERM);
    assert.equal(startUp({ read: ['/start-up'] }), ENOENT);
    assert.equal(
      startUp(({ args }) => args[1].text === '/start-up' && 'EACCES'),
      EACCES,
    );
    assert.throws(() => startUp(() => assert.fail('mine')), /mine/);
  });

  it('never takes a mistake in the function for permission', (context) => {
    const { open } = makeFiles(context);
    for (const [filter, expected] of [
      [() => assert.fail('mine'), /mine/],
      [async () => true, /must be synchronous/],
      [() => 1, TypeError],
      [() => 'allow', RangeError],
      [() => ({ result: -(2 ** 63) }), RangeError],
    ]) {
      const domain = create();
      domain.setFilter(filter);
      assert.throws(() => use(domain, Entry.writeFile, `${open}/a`, ''), expected);
      assert.ok(domain.disposed);
    }
    assert.equal(readFileSync(`${open}/a`, 'utf8'), 'hello');
  });

  it('lets a function call another domain, which has its own filter, but not its own', () => {
    const [outer, inner] = [create(), create({ filter: () => ({ result: 5 }) })];
    outer.setFilter(() => {
      assertFails(() => outer.callSync(Entry.echo), 'ERR_DONKY_BUSY');
      return { result: use(inner, Entry.userId) + 1 };
    });
    assert.equal(use(outer, Entry.userId), 6);
  });

  it("gives a domain's own threads only what the rules allow", (context) => {
    const { open, secret } = makeFiles(context);
    const domain = create({ maxThreads: 2, filter: { read: [open], decide: () => true } });
    const onThread = (path) => {
      domain.writeBridge(`${path}\0`);
      return Number(domain.callSync(Entry.onThread, [Entry.readFile])[0]);
    };
    assert.deepEqual([onThread(`${open}/a`), onThread(secret)], [5, EPERM]);
    assert.equal(use(domain, Entry.readFile, secret), 6);
  });

  it('refuses a bad filter, and keeps the old one', () => {
    const domain = create({ filter: () => ({ result: 5 }) });
    for (const [filter, expected] of [
      [[{ syscall: 'ptrace' }], /No filter can allow 'ptrace'; the calls are .*openat/],
      [[{ syscall: 'read', arguments: [] }], /Unknown option 'arguments'/],
      [[{ syscall: 'read', args: [{ under: '/' }] }], /A condition must be/],
      [[{ syscall: 'openat', args: [null, { prefix: '/\0tmp' }] }], /no NUL/],
      [[{ syscall: 'openat', args: [null, 7] }], { code: 'ERR_DONKY_INVALID' }],
      [[null], TypeError],
      [{ read: '/tmp' }, /read must be an array/],
      [{ read: [''] }, /must be a path/],
      [{ read: [undefined] }, /must be a path/],
      ['all', TypeError],
    ]) {
      assert.throws(() => domain.setFilter(filter), expected);
    }
    assert.equal(use(domain, Entry.userId), 5);
  });
});
