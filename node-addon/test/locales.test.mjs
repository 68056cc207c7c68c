// Intl has the locales that Node has.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { onEachBackend } from './support.mjs';

const SERVICES =
  'Collator DateTimeFormat DisplayNames ListFormat NumberFormat PluralRules RelativeTimeFormat Segmenter'.split(
    ' ',
  );

function supported(services) {
  const letters = [...'abcdefghijklmnopqrstuvwxyz'];
  const languages = letters.flatMap((first) => letters.map((second) => first + second));
  const locales = [...languages, 'ast', 'ceb', 'chr', 'fil', 'haw', 'kok', 'sah', 'yue', 'sr-Latn'];
  return services.flatMap((name) =>
    Intl[name].supportedLocalesOf(locales).map((each) => `${name} ${each}`),
  );
}

onEachBackend(
  ({ create }) => {
    it("supports every language that Node's Intl does", () => {
      const here = new Set(create().evalSync(`(${supported})(${JSON.stringify(SERVICES)})`));
      const inNode = supported(SERVICES);
      assert.ok(inNode.length > 800);
      assert.deepEqual(
        inNode.filter((each) => !here.has(each)),
        [],
      );
    });

    it('has the data of the smaller ones, for each service', () => {
      const tenant = create();
      for (const [script, expected] of [
        ["new Date(Date.UTC(2031, 2, 9)).toLocaleDateString('cy', { month: 'long' })", 'Mawrth'],
        [
          "['ör', 'pakki', 'ás', 'az'].sort(new Intl.Collator('is').compare).join()",
          'az,ás,pakki,ör',
        ],
        ["new Intl.DisplayNames('is', { type: 'region' }).of('DE')", 'Þýskaland'],
        ["new Intl.ListFormat('eu').format(['a', 'b'])", 'a eta b'],
        ["new Intl.RelativeTimeFormat('cy', { numeric: 'auto' }).format(-1, 'day')", 'ddoe'],
        [
          "(2).toLocaleString('is', { style: 'unit', unit: 'day', unitDisplay: 'long' })",
          '2 dagar',
        ],
        ["new Intl.DurationFormat('is', { style: 'long' }).format({ days: 2 })", '2 dagar'],
        ["[...new Intl.Segmenter('th', { granularity: 'word' }).segment('ภาษาไทย')].length", 2],
        [
          "'İ'.toLocaleLowerCase('tr') + 'e\\u0301'.normalize() + /\\p{RGI_Emoji}/v.test('🇮🇸')",
          'iétrue',
        ],
      ]) {
        assert.equal(tenant.evalSync(script), expected);
      }
    });

    it("has time zones that are newer than ICU's release", () => {
      // British Columbia has kept summer time all year since 2026.
      const script = `new Date(Date.UTC(2027, 0, 15, 12))
        .toLocaleTimeString('en-GB', { timeZone: 'America/Vancouver' })`;
      assert.equal(create().evalSync(script), '05:00:00');
    });
  },
  ['spaces', 'riscv'],
);
