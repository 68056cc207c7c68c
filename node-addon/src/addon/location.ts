// Where the package's files are. An entry point imports this before any of Node's modules, because
// in an ES module bundle the first of those fails with a message that hides the cause.
import { DonkyError } from '../base/errors';

export const BUNDLED =
  "a bundler has moved Donky's JavaScript away from its native files. Keep the package out of the " +
  "bundle: use --external:donky for esbuild, externals: { donky: 'commonjs donky' } for webpack, " +
  "or serverExternalPackages: ['donky'] for Next.js";

if (typeof __dirname === 'undefined') {
  throw new DonkyError('ERR_DONKY_UNSUPPORTED', `Donky did not load: ${BUNDLED}`);
}

export const DIST_DIRECTORY = `${__dirname}/..`;
