// Each tenant has its own time zone.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { onEachBackend } from './support.mjs';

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

  if (isolation !== 'spaces') return;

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
