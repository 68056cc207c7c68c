// `npm run hw -- node`: the demonstration of `npm start`, under Debian's Node on the model.
import { say } from '../../build/lib/shell.mjs';
import { runOnModel } from './model.mjs';
import { buildProductForRiscv } from './system.mjs';

export async function demonstrate() {
  await buildProductForRiscv(['donky-armed-engine']);
  say("booting Linux on QEMU's model of the Donky CPU");
  const script = 'echo "$(uname -srm), Node $(node --version)" && node examples/demo.mjs';
  const { status } = await runOnModel(script, { onLine: console.log });
  if (status !== 0) throw new Error('the demonstration failed');
}
