// The kernel's own tests, on the model with the extension and on the one without.
import { runOnModel } from '../../build/model.mjs';
import { buildForRiscv } from '../../build/system.mjs';

const PROGRAM = 'out/riscv/donky-linux-test';

/** @param {import('../../build/report.mjs').Stage} stage */
export async function linux({ check }) {
  await buildForRiscv(['donky-linux-test']);
  for (const [core, suite] of /** @type {const} */ ([
    ['donky', 'Linux'],
    ['baseline', 'Baseline'],
  ])) {
    const script = `for test in $(${PROGRAM} --gtest_list_tests --gtest_filter='${suite}.*' | grep '^ '); do
      echo "test $test"; ${PROGRAM} --gtest_filter=${suite}.$test; echo "status $?"
    done`;
    const { status, lines } = await runOnModel(script, { core });
    const tests = lines
      .join('\n')
      .split(/^test /m)
      .slice(1);
    for (const text of tests) {
      check(`${suite}.${text.split('\n', 1).join()}`, /^status 0$/m.test(text), text);
    }
    check(`the ${core} model runs its tests`, status === 0 && tests.length > 0, lines.join('\n'));
  }
}
