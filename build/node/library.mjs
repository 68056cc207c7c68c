// Gathers the modules of Node's lib/ that a tenant has under `nodeCompat`. It writes their texts, one
// after another and in ASCII, and a table of where each is. Usage: library.mjs NODE_SOURCE FOLDER
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'acorn';
import { buildSync } from 'esbuild';
import { toAscii } from '../runtime/ascii.mjs';
import { DATA } from './data.mjs';
import { edit } from './edits.mjs';

/** These are embedded, with all that they require. */
const ROOTS =
  `_http_outgoing assert assert/strict buffer constants crypto diagnostics_channel events
  internal/console/constructor internal/mime internal/net internal/process/warning internal/url
  internal/util/parse_args/parse_args os path path/posix path/win32 punycode querystring readline
  readline/promises stream stream/consumers stream/promises string_decoder sys timers/promises url
  util util/types zlib`.split(/\s+/);

/** Those that engine/runtime/node/ has its own version of, and those that nothing here reaches. */
const LEFT_OUT = new RegExp(
  `^(?:${`_tls_common async_hooks fs timers vm internal/(?:abort_controller async_hooks blob
  bootstrap/.* console/global crypto/(?:webcrypto|webidl) deps/.* encoding event_target options
  process/(?:execution|task_queues) source_map/.* timers util/inspect v8/.*
  webstreams/(?!adapters).* worker.*)`.replace(/\s+/g, '|')})$`,
);

const [source = '', folder = ''] = process.argv.slice(2);
const texts = new Map(
  Object.entries(DATA).map(([id, data]) => [id, `module.exports=${JSON.stringify(data)}`]),
);

/**
 * Drops comments and indentation. A minifier would also rename functions, whose names scripts see.
 * @param {string} text
 */
function compact(text) {
  let [code, at] = ['', 0];
  parse(text, {
    ecmaVersion: 2025,
    onToken({ start, end }) {
      const gap = text.slice(at, start);
      code += (gap.replace(/[^\n]/g, '') || (gap && ' ')) + text.slice(start, end);
      at = end;
    },
  });
  return code;
}

/** @param {string} id */
function add(id) {
  if (texts.has(id) || LEFT_OUT.test(id)) return;
  const code = compact(edit(id, readFileSync(join(source, 'lib', `${id}.js`), 'utf8')));
  texts.set(id, code);
  for (const [, required = ''] of code.matchAll(/\brequire\('([^']+)'\)/g)) add(required);
}

// Node has its own copy, which Debian's source leaves out.
const { outputFiles, metafile } = buildSync({
  entryPoints: [fileURLToPath(import.meta.resolve('minimatch'))],
  bundle: true,
  minify: true,
  format: 'cjs',
  write: false,
  metafile: true,
});
texts.set('internal/deps/minimatch/index', `'use strict';${outputFiles[0]?.text}`);
ROOTS.forEach(add);

let all = '';
const rows = [...texts].map(([id, text]) => {
  const start = all.length;
  all += toAscii(text);
  return `{"${id}", ${start}, ${all.length - start}},\n`;
});
writeFileSync(join(folder, 'node-library.txt'), all);
writeFileSync(join(folder, 'node-library.inc'), rows.join(''));
// The build finds the licences to ship from this list, as it does for a part.
const bundled = Object.keys(metafile.inputs).join(' ');
writeFileSync(join(folder, 'node-library.js.d'), `node-library.txt: ${bundled}\n`);
