// `npm run build`: all set-up, and then the product.
import { build } from './lib/project.mjs';
import { main } from './lib/shell.mjs';

await main(() => build(false));
