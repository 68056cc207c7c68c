// The model: the RTL's own tests, and then the machine that other stages boot on it.
import { runOnModel } from '../../build/model.mjs';
import { onModel } from '../cores.mjs';
import { directed } from '../directed/run.mjs';
import { random } from '../random/run.mjs';

const EXTENSION = 'grep -c xdonky /sys/firmware/devicetree/base/cpus/cpu@0/riscv,isa-extensions';

/** @param {import('../../build/report.mjs').Stage} stage */
async function machine({ check }) {
  /** @type {(name: string, script: string, expected: unknown[], options?: import('../../build/model.mjs').ModelOptions) => Promise<void>} */
  const expect = async (name, script, expected, options) => {
    const { status, lines } = await runOnModel(script, options);
    const actual = JSON.stringify([status, ...lines]);
    check(name, actual === JSON.stringify(expected), actual);
  };
  await expect(
    'Linux finds the extension, and Node reads the checkout',
    `${EXTENSION}; node -p 'process.arch + " " + require("./package.json").name'`,
    [0, '1', 'riscv64 donky'],
  );
  await expect('the baseline has no extension', EXTENSION, [1, '0'], { core: 'baseline' });
  await expect(
    'the checkout is read-only and /tmp is not, and a last line needs no end',
    'touch written 2>/tmp/error; grep -o Read-only /tmp/error; printf half; exit 7',
    [7, 'Read-only', 'half'],
  );
  await expect('it can have two harts', 'nproc', [0, '2'], { harts: 2 });
  const { status, lines } = await runOnModel('poweroff -f');
  const said = lines.at(-1) === 'the model stopped before the script ended';
  check('a script that does not end has no status', status === null && said, lines.join('\n'));
}

/** @param {import('../../build/report.mjs').Stage} stage */
export async function model(stage) {
  await directed(stage, onModel);
  await random(stage, onModel);
  if (!stage.short) await machine(stage);
}
