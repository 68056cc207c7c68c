// The data behind Intl: every locale of ICU's own release, with Chromium's newer time zones.
//
// ICU keeps its data in one package:
//
//   header | count | for each item, the offsets of its name and its bytes | names | items
//
// Offsets are from the count. Items are sorted by name, and each ends where the next begins.
import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { TIME_ZONES } from '../v8/build.mjs';
import { download } from './apt.mjs';
import { cached, hashOf } from './cache.mjs';
import { pin } from './deps.mjs';
import { run } from './shell.mjs';

// Converters, transliterators, the names of characters and the like, which V8 never opens.
const UNUSED = /\.(cnv|spp|cfu)$|\/(translit\/|unames\.icu$)/;

/** @typedef {{ name: string, bytes: Buffer }} Item */

/**
 * @param {Buffer} body a package without its header
 * @returns {Item[]}
 */
function unpack(body) {
  const count = body.readUInt32LE(0);
  const start = (/** @type {number} */ i) => (i < count ? body.readUInt32LE(8 + 8 * i) : undefined);
  return Array.from({ length: count }, (_, i) => {
    const name = body.readUInt32LE(4 + 8 * i);
    return {
      name: body.toString('latin1', name, body.indexOf(0, name)),
      bytes: body.subarray(start(i), start(i + 1)),
    };
  });
}

/** @param {Item[]} items */
function pack(items) {
  const table = Buffer.alloc(4 + 8 * items.length);
  table.writeUInt32LE(items.length);
  /** @type {Buffer[]} */
  const pieces = [table];
  let size = table.length;
  const append = (/** @type {Buffer} */ bytes) => {
    pieces.push(bytes);
    size += bytes.length;
  };
  items.forEach(({ name }, i) => {
    table.writeUInt32LE(size, 4 + 8 * i);
    append(Buffer.from(`${name}\0`, 'latin1'));
  });
  items.forEach(({ bytes }, i) => {
    append(Buffer.alloc(-size & 15));
    table.writeUInt32LE(size, 8 + 8 * i);
    append(bytes);
  });
  return Buffer.concat(pieces);
}

/**
 * Returns the path of the package that the engine holds.
 * @param {string} v8 what buildV8() returned
 */
export async function icuData(v8) {
  const folder = join(v8, TIME_ZONES);
  const zones = new Map(
    readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]),
  );
  const hash = hashOf([pin('icu_sha256'), UNUSED.source, [...zones]]);
  const result = await cached(`icu-${hash}`, async (cwd) => {
    const [source = ''] = await download('deb-src', 'icu', ['icu'], pin('icu_release'));
    const file = join(cwd, 'icu.dat');
    const member = ['--wildcards', '*/data/in/icudt*l.dat', '--transform=s/.*/icu.dat/'];
    run('tar', ['-xf', source, '--no-same-owner', ...member], { cwd });
    const whole = readFileSync(file);
    const header = whole.subarray(0, whole.readUInt16LE(0));
    const items = unpack(whole.subarray(header.length))
      .filter(({ name }) => !UNUSED.test(name))
      .map(({ name, bytes }) => ({ name, bytes: zones.get(basename(name)) ?? bytes }));
    writeFileSync(file, Buffer.concat([header, pack(items)]));
  });
  return join(result, 'icu.dat');
}
