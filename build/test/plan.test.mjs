// Nothing is left out, on any kind of machine.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { ownFiles } from '../lib/files.mjs';
import { stagesFor } from './plan.mjs';

const NEW = 'somewhere/new.test.mjs';
const files = [...ownFiles('*.test.mjs'), NEW];

for (const hasKeys of [false, true]) {
  describe(hasKeys ? 'with keys' : 'without keys', () => {
    /** The backends of the commands that match, in the stages that such a machine runs. */
    function backendsOf(pattern, soak = false) {
      const { keys, ...rest } = stagesFor({ files, hasKeys, node24: 'node24', soak });
      const jobs = [...(hasKeys ? [] : keys), ...Object.values(rest).flat()];
      const chosen = jobs.filter(({ commands }) => commands.some((each) => pattern.test(each)));
      return chosen.length > 0 && [...new Set(chosen.flatMap((job) => job.backends))].sort();
    }
    const ALL = ['keys', 'pages', 'spaces'];

    it('runs every file', () => {
      for (const file of files) assert.ok(backendsOf(new RegExp(`^node .* ${file}$`)), file);
    });

    it('runs the matrix, and containment on both versions of Node, on every backend', () => {
      assert.deepEqual(backendsOf(/^node .*\/matrix\.test/), ALL);
      assert.deepEqual(backendsOf(/^node .*\/containment\.test/), ALL);
      assert.deepEqual(backendsOf(/^node24 .*\/containment\.test/), ALL);
    });

    it('emulates no file that needs the web-platform-tests or a package from npm', () => {
      for (const file of [/wpt\.test/, /compression\.test/])
        assert.equal(backendsOf(file, true).includes('keys'), hasKeys);
    });

    it('soaks a new file on every backend', () => {
      assert.deepEqual(backendsOf(/new\.test/, true), ALL);
    });
  });
}
