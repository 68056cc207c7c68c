// Installs every tool that `.ci/run` needs, so that its steps can run side by side.
import { setUp } from './lib/project.mjs';
import { main } from './lib/shell.mjs';

await main(() => setUp(['build', 'test', 'examples', 'lint', 'hw']));
