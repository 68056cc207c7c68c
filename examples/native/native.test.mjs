import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { BACKENDS, PATIENT, ROOT, temporaryFolder } from '../../node-addon/test/support.mjs';

const SHELF = join(ROOT, 'examples/native/xml/shelf.xml');

const run = (name, ...args) =>
  spawnSync(join(ROOT, 'out', name), args, {
    encoding: 'utf8',
    timeout: PATIENT,
    maxBuffer: Infinity,
  });

function linesOf(...command) {
  const { status, stdout, stderr } = run(...command);
  assert.equal(status, 0, stderr);
  return stdout.trimEnd().split('\n');
}

function fileWith(context, text) {
  const path = join(temporaryFolder(context), 'input.xml');
  writeFileSync(path, text);
  return path;
}

it('control: without a vault, stray reads find the key', () => {
  assert.deepEqual(linesOf('donky-vault', 'none'), [
    'Opened: attack at dawn',
    'Without a vault, stray reads found the key: attack at dawn',
  ]);
});

it("control: under pages, the parser's stray write reaches the host", () => {
  assert.equal(linesOf('donky-xml', 'pages', SHELF).at(-1), "The host's variable is overwritten.");
});

for (const isolation of BACKENDS) {
  describe(isolation, () => {
    it('TinyXML-2 parses a document in a sandbox', () => {
      assert.deepEqual(linesOf('donky-xml', isolation, SHELF).slice(0, -1), [
        'shelf#kitchen',
        '  jar#1: salt & pepper',
        '  box',
        '    tin#2: <tea>',
      ]);
    });

    it('TinyXML-2 takes a file larger than the bridge, with a byte-order mark and CRLF', (context) => {
      const file = fileWith(
        context,
        `\ufeff<a>\r\n<!--${'x'.repeat(1e6)}-->\r\n<b>é&#27;!</b></a>\r\n`,
      );
      assert.deepEqual(linesOf('donky-xml', isolation, file).slice(0, -1), ['a', '  b: é !']);
    });

    it("TinyXML-2's complaints arrive as exceptions", (context) => {
      for (const [text, complaint] of [
        ['<a><b></a>', /MISMATCHED_ELEMENT/],
        ['', /EMPTY_DOCUMENT/],
        ['<a>'.repeat(10_000), /DEPTH_EXCEEDED/],
      ]) {
        const { status, stderr } = run('donky-xml', isolation, fileWith(context, text));
        assert.equal(status, 1);
        assert.match(stderr, complaint);
      }
    });

    if (isolation !== 'pages') {
      it("the parser's stray write faults, and the host goes on", () => {
        assert.equal(
          linesOf('donky-xml', isolation, SHELF).at(-1),
          "The stray write faulted. The host's variable is intact.",
        );
      });
    }

    const open = isolation === 'pages';
    it(`the vault hides Mbed TLS's key ${open ? 'between calls only' : 'at all times'}`, () => {
      assert.deepEqual(linesOf('donky-vault', isolation), [
        'Opened: attack at dawn',
        'Refused a forgery: the message is not authentic',
        'Between calls, stray reads found no key',
        `During a call, stray reads found ${open ? 'the key: attack at dawn' : 'no key'}`,
      ]);
    });
  });
}
