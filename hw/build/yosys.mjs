// Yosys, with its SystemVerilog front end. Debian 12's is too old to have that.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { cached, hashOf } from '../../build/lib/cache.mjs';
import { pin } from '../../build/lib/deps.mjs';
import { run, say } from '../../build/lib/shell.mjs';

/** Returns the path of the program. */
export async function findYosys() {
  if (process.env.DONKY_YOSYS) return process.env.DONKY_YOSYS;
  const spec = pin('yosys_package');
  const folder = await cached(`yosys-${hashOf(spec)}`, (cwd) => {
    if (spawnSync('micromamba', ['--version']).error)
      throw new Error(`installing ${spec} takes micromamba. Install that, or set DONKY_YOSYS.`);
    say(`installing ${spec} from conda-forge`);
    const flags = ['--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];
    run('micromamba', ['create', ...flags, '--prefix', join(cwd, 'env'), spec]);
  });
  return join(folder, 'env/bin/yosys');
}
