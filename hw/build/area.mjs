// The area of the extension on a Xilinx 7-series part, by Yosys.
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { cached, hashOf } from '../../build/lib/cache.mjs';
import { capture, run, say } from '../../build/lib/shell.mjs';
import { RTL, coreSources, patchedTree } from './cva6.mjs';
import { contents, filesIn } from './stacks.mjs';
import { defines } from './models.mjs';
import { findYosys } from './yosys.mjs';

// The paper's core does not check fetches. That takes a key in each of the instruction TLB's 16
// entries, and a bit of ustatus.
const PAPER = { luts: 1260, flipFlops: 480 };
const BUDGET = { ...PAPER, flipFlops: PAPER.flipFlops + 16 * 10 + 1 };

// The modules whose logic the extension changes, with the parameters that they have in the core.
// The MMU includes its TLBs and its page walker, from which the baseline prunes the key's bits.
const CHANGED = {
  csr_regfile: [],
  mmu: ['INSTR_TLB_ENTRIES=16', 'DATA_TLB_ENTRIES=16', 'ArianeCfg=ariane_soc::ArianeSocCfg'],
  decoder: [],
};

/**
 * @param {import('./models.mjs').Core} core
 * @param {string} top
 * @param {string[]} parameters
 */
async function synthesize(core, top, parameters = []) {
  const [yosys, tree] = [await findYosys(), await patchedTree()];
  const flags = [...defines(core), '--top', top, ...parameters.map((text) => `-G ${text}`)];
  const script = [
    `read_slang -j1 --single-unit ${flags.join(' ')} -f sources`,
    'synth_xilinx -family xc7 -flatten -noiopad -noclkbuf',
    'check -assert',
    'tee -q -o cells.json stat -json',
  ].join('; ');
  const key = [capture(yosys, ['-V']), script, basename(tree), contents(filesIn(RTL))];
  const folder = await cached(`hw-area-${hashOf(key)}`, (cwd) => {
    say(`synthesizing ${top} of the ${core} core`);
    const sources = coreSources(tree).map((source) => `"${source}"\n`);
    writeFileSync(join(cwd, 'sources'), sources.join(''));
    run(yosys, ['-q', '-w', '.', '-p', script], { cwd });
  });
  const { design } = /** @type {{ design: { num_cells_by_type: Record<string, number> } }} */ (
    JSON.parse(readFileSync(join(folder, 'cells.json'), 'utf8'))
  );
  /** @param {RegExp} kind */
  const count = (kind) =>
    Object.entries(design.num_cells_by_type).reduce(
      (sum, [type, cells]) => sum + (kind.test(type) ? cells : 0),
      0,
    );
  return { luts: count(/^LUT\d$/), flipFlops: count(/^FD/), latches: count(/^LD/) };
}

/** @param {import('./report.mjs').Stage} stage */
export async function area({ check, figure }) {
  const added = { luts: 0, flipFlops: 0, latches: 0 };
  for (const [top, parameters] of Object.entries(CHANGED)) {
    const baseline = await synthesize('baseline', top, parameters);
    const donky = await synthesize('donky', top, parameters);
    figure(top, { baseline, donky });
    added.luts += donky.luts - baseline.luts;
    added.flipFlops += donky.flipFlops - baseline.flipFlops;
    added.latches += donky.latches - baseline.latches;
  }
  figure('added', added);
  for (const kind of /** @type {const} */ (['luts', 'flipFlops'])) {
    const fits = added[kind] > 0 && added[kind] <= BUDGET[kind];
    check(`the extension adds at most ${BUDGET[kind]} ${kind}`, fits);
  }
  const divider = await synthesize('donky', 'donky_div_sqrt');
  figure('divider', divider);
  check('our modules have no latch', added.latches === 0 && divider.latches === 0);
}
