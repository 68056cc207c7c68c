// Bundles a part of the tenant's runtime, in ASCII, as the body of a function that returns its
// exports. It writes a Ninja depfile beside it. Usage: bundle.mjs SOURCE OUTPUT
import { writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { buildSync } from 'esbuild';
import { kindOf, toPart } from './runtime/part.mjs';

const [source = '', outfile = ''] = process.argv.slice(2);
const kind = kindOf(source);

/** @type {Record<string, import('esbuild').BuildOptions>} */
const SPECIAL = {
  // object-inspect needs Node's `util`, except in a browser.
  'console.ts': { platform: 'browser' },
  // event-target-shim looks at the global Event, which would load this very part.
  'events.ts': { define: { window: '{}' } },
};

const { outputFiles, metafile } = buildSync({
  entryPoints: [source],
  bundle: true,
  // Scripts see the names of the libraries' classes.
  minifyWhitespace: true,
  minifySyntax: true,
  format: 'esm',
  platform: 'neutral',
  mainFields: ['module', 'main'],
  legalComments: 'none',
  supported: { 'optional-chain': kind !== 'sealed' },
  // Its `paths` lead to declarations.
  tsconfigRaw: {},
  ...SPECIAL[basename(source)],
  metafile: true,
  write: false,
});
const ascii = toPart(outputFiles[0]?.text ?? '', kind).replace(
  /[\x80-\uffff]/g,
  (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
);
const inputs = Object.keys(metafile.inputs).filter((path) => !/^(?:\(disabled\)|<)/.test(path));
writeFileSync(outfile, ascii);
writeFileSync(`${outfile}.d`, `${outfile}: ${inputs.join(' ')}\n`);
