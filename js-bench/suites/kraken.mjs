// Kraken's tests.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Where the data of each of Kraken's tests ends, and the timed part starts. */
const KRAKEN = {
  'ai-astar': 466626,
  'audio-beat-detection': 302947,
  'audio-dft': 277117,
  'audio-fft': 277206,
  'audio-oscillator': 277117,
  'imaging-gaussian-blur': 1788939,
  'imaging-darkroom': 1795560,
  'imaging-desaturate': 1788138,
  'json-parse-financial': 6975,
  'json-stringify-tinderbox': 461558,
  'stanford-crypto-aes': 426374,
  'stanford-crypto-ccm': 795338,
  'stanford-crypto-pbkdf2': 22046,
  'stanford-crypto-sha256-iterative': 22063,
};

/** Only these tests check their results, and they count a failure without throwing. */
const CRYPTO_PASSED = `for (const { name, passes, failures } of Object.values(sjcl.test.all))
  if (failures > 0 || passes === 0) throw new Error(\`\${name}: \${passes} passed, \${failures} failed\`)`;

/**
 * @param {Pick<import('../harness.mjs').Setting, 'packages'>} setting
 * @returns {import('../suite.mjs').Test[]}
 */
export function krakenTests({ packages }) {
  return Object.entries(KRAKEN).map(([name, split]) => ({
    name,
    scripts() {
      const file = readFileSync(join(packages, `benmkzoo/lib/kraken/${name}.js`), 'utf8');
      // The package wraps each in a function, which would turn its globals into locals.
      const text = file.slice(file.indexOf('{') + 1, file.lastIndexOf('}\nexports.'));
      const after = name.startsWith('stanford-crypto') ? [CRYPTO_PASSED] : [];
      return { before: [text.slice(0, split)], timed: [text.slice(split)], after };
    },
  }));
}
