// Bundles a part of the tenant's runtime into a script that declares `runtime`, for the engine to
// embed. Usage: bundle.mjs SOURCE OUTPUT
import { buildSync } from 'esbuild';

const [source = '', outfile = ''] = process.argv.slice(2);
buildSync({
  entryPoints: [source],
  outfile,
  bundle: true,
  minify: true,
  format: 'iife',
  globalName: 'runtime',
  platform: 'browser',
  legalComments: 'none',
});
