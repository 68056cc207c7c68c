// `npm run sdk`: the C library alone, with no V8. `npm run examples` adds the native examples.
import { buildSdk } from './lib/project.mjs';
import { main } from './lib/shell.mjs';

await main(() => buildSdk(process.argv.includes('--examples')));
