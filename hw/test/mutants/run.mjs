// Tests of the tests. Each mutant breaks one rule in the RTL, and the directed test of that rule
// must fail on it. The baseline cannot show that, because it lacks all the rules at once.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { RTL, patchedTree } from '../../build/cva6.mjs';
import { coreModel } from '../../build/models.mjs';
import { directedImage, runTests } from '../directed/run.mjs';

/**
 * `extra` goes in after `anchor`. One model holds all the mutants, and `ON` is true in the chosen one.
 * @param {string} tree
 */
function mutations(tree) {
  const csrs = join(RTL, 'donky_csrs.sv');
  const keyCheck = join(RTL, 'donky_key_check.sv');
  const regfile = join(tree, 'core/csr_regfile.sv');
  return [
    {
      fault: 'a blocked CSR access does not trap',
      test: 'point 1',
      file: regfile,
      anchor: 'if (donky_blocked',
      extra: '&& !ON',
    },
    {
      fault: 'utval is not guarded',
      test: 'point 2',
      file: csrs,
      anchor: 'access_i && exists_o',
      extra: '&& !(ON && address_i == Utval)',
    },
    {
      fault: 'key 1023 is exempt',
      test: 'point 3',
      file: keyCheck,
      anchor: "key_i == '0",
      extra: '|| (ON && key_i == 1023)',
    },
    {
      fault: 'write-disable binds the monitor',
      test: 'point 4',
      file: keyCheck,
      anchor: 'policy_i.monitor',
      extra: "&& !(ON && policy_i.slots[0] == {1'b1, key_i})",
    },
    {
      fault: 'uie writes through to mie',
      test: 'point 5',
      file: regfile,
      anchor: 'flush_o = donky_flush;',
      extra: 'if (ON && csr_addr_i == donky_pkg::Uie) mie_d = csr_wdata & mideleg_q;',
    },
    {
      fault: 'a write to DKRU does not flush the pipeline',
      test: 'point 6',
      file: csrs,
      anchor: 'write && address_i == Dkru',
      extra: '&& !ON',
    },
    {
      fault: 'fetches are never checked',
      test: 'a checked fetch from a key',
      file: keyCheck,
      anchor: 'policy_i.check_fetches',
      extra: '&& !ON',
    },
    {
      fault: 'a fetch that faults gives what the cache has',
      test: 'a fetch from the last halfword',
      file: join(tree, 'core/frontend/frontend.sv'),
      anchor: 'assign icache_data = icache_dreq_i.ex.valid',
      extra: '&& !ON',
    },
    {
      fault: 'the data of a load that faults is forwarded',
      test: 'cycles: the cache gives away nothing of a page with another key',
      file: join(tree, 'core/scoreboard.sv'),
      anchor: 'assign faulted = mem_q[k].sbe.ex.valid',
      extra: '&& !ON',
    },
  ];
}

/** @param {import('../../build/report.mjs').Stage} stage */
export async function mutants({ check }) {
  const list = mutations(await patchedTree());
  /** @type {Map<string, string>} */
  const edited = new Map();
  /** @type {(file: string, anchor: string, extra: string) => void} */
  const insert = (file, anchor, extra) => {
    const parts = (edited.get(file) ?? readFileSync(file, 'utf8')).split(anchor);
    if (parts.length !== 2) throw new Error(`${file} must have '${anchor}' exactly once`);
    edited.set(file, parts.join(`${anchor} ${extra}`));
  };
  const choice = 'int mutant = $c32("std::atoi(std::getenv(\\"DONKY_MUTANT\\"))");';
  insert(join(RTL, 'donky_pkg.sv'), 'package donky_pkg;', choice);
  for (const [i, { file, anchor, extra }] of list.entries())
    insert(file, anchor, extra.replace('ON', `(donky_pkg::mutant == ${i})`));

  const [model, image] = [await coreModel('donky', edited), await directedImage()];
  /** @param {number} mutant */
  const failures = async (mutant) => {
    const { tests, finished, ending } = await runTests(model, image, {
      DONKY_MUTANT: String(mutant),
    });
    if (!finished) throw new Error(`mutant ${mutant} did not finish: ${ending}`);
    return tests.filter(({ cores, passed }) => cores !== 'baseline' && !passed);
  };
  check('with no mutant chosen, no test fails', (await failures(-1)).length === 0);
  for (const [i, { fault, test }] of list.entries()) {
    const caught = (await failures(i)).some(({ name }) => name.startsWith(test));
    check(`${test} fails if ${fault}`, caught);
  }
}
