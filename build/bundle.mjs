// Bundles a part of the tenant's runtime, in ASCII, as the body of a function that returns its
// exports. It writes a Ninja depfile beside it. Usage: bundle.mjs SOURCE OUTPUT
import { writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { buildSync } from 'esbuild';

/** @type {Record<string, import('esbuild').BuildOptions>} */
const SPECIAL = {
  // object-inspect needs Node's `util`, except in a browser.
  'console.ts': { platform: 'browser' },
  // event-target-shim looks at the global Event, which would load this very part.
  'events.ts': { banner: { js: 'const window = {};' } },
  // Its classes would be renamed, so as not to hide the globals.
  'url.ts': { keepNames: true },
};

const [source = '', outfile = ''] = process.argv.slice(2);
const { outputFiles, metafile } = buildSync({
  entryPoints: [source],
  bundle: true,
  // Scripts see the names of the libraries' classes.
  minifyWhitespace: true,
  minifySyntax: true,
  format: 'iife',
  globalName: 'part',
  footer: { js: 'return part;' },
  platform: 'neutral',
  mainFields: ['module', 'main'],
  legalComments: 'none',
  // Its `paths` lead to declarations.
  tsconfigRaw: { compilerOptions: { alwaysStrict: true } },
  ...SPECIAL[basename(source)],
  metafile: true,
  write: false,
});
const ascii = (outputFiles[0]?.text ?? '').replace(
  /[\x80-\uffff]/g,
  (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
);
const inputs = Object.keys(metafile.inputs).filter((path) => !path.startsWith('(disabled)'));
writeFileSync(outfile, ascii);
writeFileSync(`${outfile}.d`, `${outfile}: ${inputs.join(' ')}\n`);
