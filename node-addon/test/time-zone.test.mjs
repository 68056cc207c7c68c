// Each tenant has its own time zone and locale.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { ROOT, onEachBackend, runNode } from './support.mjs';

/** Noon UTC in July and in January, as Date and Intl see it. */
const HOURS = `[Date.UTC(2024, 6, 1, 12), Date.UTC(2024, 0, 1, 12)].flatMap((time) => {
  const date = new Date(time), intl = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
  const texts = [date.toTimeString(), date.toLocaleTimeString('en-GB'), intl.format(date)];
  return [...new Set(texts.map((text) => text.slice(0, 5)))];
}).join()`;
const NAME = 'Intl.DateTimeFormat().resolvedOptions().timeZone';

onEachBackend(({ isolation, create }) => {
  it('is UTC unless the tenant names one, whatever other tenants have', () => {
    for (const [timeZone, hours] of [
      ['Europe/Berlin', '14:00,13:00'],
      [undefined, '12:00,12:00'],
      ['asia/kathmandu', '17:45,17:45'],
      ['Etc/GMT+10', '02:00,02:00'],
      ['EET', '15:00,14:00'],
      ['Iran', '15:30,15:30'],
      ['UTC', '12:00,12:00'],
    ]) {
      assert.equal(create({ timeZone }).evalSync(HOURS), hours, timeZone);
    }
    assert.equal(create().evalSync(NAME), 'UTC');
  });

  it('keeps it over a reset, with a checkpoint or without', () => {
    const tenant = create({ timeZone: 'America/New_York' });
    for (const step of ['reset', 'checkpoint', 'reset']) {
      tenant[step]();
      assert.deepEqual(tenant.evalSync(`[${NAME}, +new Date(2024, 0, 1)]`), [
        'America/New_York',
        Date.UTC(2024, 0, 1, 5),
      ]);
    }
  });

  it('refuses what is not the name of one', () => {
    for (const timeZone of ['', 'Europe/Atlantis', '+01:00', 'UTC\0', '../UTC', 'Berlin']) {
      assert.throws(() => create({ timeZone }), /^RangeError: timeZone must be the IANA name/);
    }
    assert.throws(() => create({ timeZone: 1 }), TypeError);
  });

  it('has the locale that it names, over a reset too', () => {
    const seen = '[1234.5.toLocaleString(), "ä".localeCompare("z"), navigator.language].join(" ")';
    for (const [locale, expected] of [
      ['de-DE', '1.234,5 -1 de-DE'],
      [undefined, '1,234.5 -1 en-US'],
      ['SV', '1\u00a0234,5 1 sv'],
    ]) {
      const tenant = create({ locale });
      assert.equal(tenant.evalSync(seen), expected);
      tenant.reset();
      assert.equal(tenant.evalSync(seen), expected);
    }
    for (const locale of ['', 'de_DE', 'xx', 'de\0']) {
      assert.throws(() => create({ locale }), /^RangeError: locale must be the BCP 47 tag/);
    }
  });

  it("gives an isolated-vm guest the host's zone and locale, from a snapshot too", () => {
    const program = `const { Isolate } = require('./dist');
      const seen = '[new Date(0).getTimezoneOffset(), new Date(1e12).toLocaleString(), 1.5.toLocaleString()].join()';
      const snapshot = Isolate.createSnapshot([{ code: 'new Date(0).toLocaleString()' }]);
      const compare = () => console.log([{}, { snapshot }].map(
        (options) => new Isolate(options).createContextSync().evalSync(seen) === eval(seen)).join(), eval(seen).split(',')[0]);
      for (process.env.TZ of ['Asia/Tokyo', 'UTC', 'America/St_Johns']) compare();`;
    const env = { ...process.env, LC_ALL: 'de_DE.UTF-8', DONKY_ISOLATION: isolation };
    const { stdout, stderr } = runNode(['-e', program], { cwd: ROOT, env });
    assert.equal(stdout + stderr, 'true,true -540\ntrue,true 0\ntrue,true 210\n');
  });

  if (isolation !== 'spaces') return;

  it("gives a clone its snapshot's locale, or its own", () => {
    const source = create({ locale: 'de' });
    const seen = '[1.5.toLocaleString(), new Date(0).toLocaleDateString()]';
    source.evalSync(seen);
    const snapshot = source.snapshot();
    assert.deepEqual(create({ snapshot }).evalSync(seen), ['1,5', '1.1.1970']);
    assert.deepEqual(create({ snapshot, locale: 'en-US' }).evalSync(seen), ['1.5', '1/1/1970']);
  });

  it("gives a clone its snapshot's, or its own, for dates that were made earlier too", () => {
    const source = create({ timeZone: 'Europe/Berlin' });
    source.evalSync(`const date = new Date(0), hour = () => date.getHours(); ${HOURS};
      for (let i = 0; i < 1e5; i++) hour()`);
    const snapshot = source.snapshot();
    for (const [timeZone, ...expected] of [
      ['Asia/Tokyo', '21:00,21:00', 9],
      ['UTC', '12:00,12:00', 0],
      [undefined, '14:00,13:00', 1],
    ]) {
      const clone = create({ snapshot, timeZone });
      assert.deepEqual(clone.evalSync(`[${HOURS}, hour()]`), expected);
      clone.reset();
      assert.deepEqual(clone.evalSync(`[${HOURS}, hour()]`), expected);
    }
  });
});
