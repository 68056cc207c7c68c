// `npm run hw`: installs the tools, builds the RISC-V CPU and what runs on it, and tests them.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { installTools } from '../../build/lib/apt.mjs';
import { main } from '../../build/lib/shell.mjs';
import { card } from '../test/card/run.mjs';
import { directed } from '../test/directed/run.mjs';
import { divider } from '../test/divider/run.mjs';
import { linux } from '../test/linux/run.mjs';
import { matrix } from '../test/matrix/run.mjs';
import { model } from '../test/model/run.mjs';
import { mutants } from '../test/mutants/run.mjs';
import { random } from '../test/random/run.mjs';
import { rtlBoot } from '../test/rtl/boot.mjs';
import { rtlSunSpider } from '../test/rtl/sunspider.mjs';
import { conformance, crowd, monitor } from '../test/system/run.mjs';
import { suites } from '../test/suites/run.mjs';
import { tenants } from '../test/tenants/run.mjs';
import { area } from './area.mjs';
import { cardImage } from './board.mjs';
import { demonstrate } from './demo.mjs';
import { bitstream, fpga } from './fpga.mjs';
import { lint } from './lint.mjs';
import { shellOnModel } from './model.mjs';
import { applyStack, exportStack } from './patches.mjs';
import { Report } from './report.mjs';
import { STACKS } from './stacks.mjs';

const SHORT = { divider, directed, random };
const OF_THE_RTL = { lint, ...SHORT, mutants, fpga, area };
const ON_THE_MODEL = { model, linux, monitor, crowd, conformance, tenants, matrix, suites, card };
const LINUX_ON_THE_RTL = { 'rtl-boot': rtlBoot, 'rtl-sunspider': rtlSunSpider };
const ALL = { ...OF_THE_RTL, ...ON_THE_MODEL, ...LINUX_ON_THE_RTL };
const STAGES = new Map(Object.entries(ALL));

/** @param {string} path as the user typed it */
const fromUser = (path) => resolve(process.env.INIT_CWD ?? '.', path);

/** @param {string} name */
function stack(name) {
  if (!STACKS.includes(name)) throw new Error(`there is no patch stack '${name}'\n${USAGE}`);
  return name;
}

/**
 * Each takes as many words as it has parameters.
 * @type {Record<string, (...words: string[]) => unknown>}
 */
const COMMANDS = {
  node: demonstrate,
  shell: shellOnModel,
  apply: (name, folder) => applyStack(stack(name), fromUser(folder)),
  export: (name, folder) => exportStack(stack(name), fromUser(folder)),
  bitstream: (folder) => bitstream(fromUser(folder)),
  image: (file) => cardImage(fromUser(file)),
};

const USAGE = `usage: npm run hw -- [--short] [--json] [STAGE...]
       npm run hw -- COMMAND

  --short   Run fewer cases, and by default only: ${Object.keys(SHORT).join(' ')}
  --json    Print the checks and the figures as JSON.
  STAGE     One of: ${[...STAGES.keys()].join(' ')}
            By default, all of them.

  node                 Show the demonstration of npm start, under Node on the model.
  shell                Boot Linux on the model, and give a shell.
  bitstream FOLDER     Build the design for the KC705 in FOLDER, with Vivado.
  image FILE           Write the KC705's SD card, with Linux, Node and the suites.
  apply STACK FOLDER   Make FOLDER a git tree, with each patch as a commit.
  export STACK FOLDER  Write the commits of that tree back to hw/patches/.
                       STACK is one of: ${STACKS.join(' ')}`;

await main(async () => {
  const flag = /** @type {const} */ ({ type: 'boolean', default: false });
  const { values, positionals } = parseArgs({
    options: { short: flag, json: flag, help: flag },
    allowPositionals: true,
  });
  if (values.help) return console.log(USAGE);

  const [first = '', ...words] = positionals;
  const command = Object.hasOwn(COMMANDS, first) ? COMMANDS[first] : undefined;
  if (command) {
    if (words.length !== command.length) throw new Error(`wrong arguments to ${first}\n${USAGE}`);
    installTools(['hw', 'model']);
    return command(...words);
  }

  const all = Object.keys(values.short ? SHORT : ALL);
  const stages = (positionals.length > 0 ? positionals : all).map((name) => {
    const work = STAGES.get(name);
    if (!work) throw new Error(`there is no stage '${name}'\n${USAGE}`);
    return { name, work };
  });
  installTools(stages.every(({ name }) => name in OF_THE_RTL) ? ['hw'] : ['hw', 'model']);
  const report = new Report(values.json ? console.error : console.log);
  for (const { name, work } of stages) await report.run(name, values.short, work);

  const { passed, failed } = report.toJSON();
  report.print(`\n${passed} passed, ${failed} failed`);
  if (values.json) console.log(JSON.stringify(report, null, 2));
  if (failed > 0) process.exitCode = 1;
});
