// Bundles a part of the tenant's runtime, in ASCII, as the body of a function that returns its
// exports. It writes a Ninja depfile beside it. Usage: bundle.mjs SOURCE OUTPUT NODE_DIR
import { writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { build } from 'esbuild';
import { toAscii } from './runtime/ascii.mjs';
import { nodeInspect } from './runtime/node-inspect.mjs';
import { kindOf, toPart } from './runtime/part.mjs';

const [source = '', outfile = '', nodeDir = ''] = process.argv.slice(2);
const kind = kindOf(source);

/** @type {Record<string, import('esbuild').BuildOptions>} */
const SPECIAL = {
  'inspect.ts': { plugins: [nodeInspect(nodeDir)] },
};

const { outputFiles, metafile } = await build({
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
const ascii = toAscii(toPart(outputFiles[0]?.text ?? '', kind));
const inputs = Object.keys(metafile.inputs).filter((path) => !/^(?:\(disabled\)|<)/.test(path));
writeFileSync(outfile, ascii);
writeFileSync(`${outfile}.d`, `${outfile}: ${inputs.join(' ')}\n`);
