// Cron expressions, as `crons` in a donky.json has them.
import type * as Croner from 'croner';
import { type Rule, TEXT, check } from '../base/check';

const MAX_CRONS = 64;
/** The library takes time for each part of a list, and each run's log record has the text. */
const MAX_LENGTH = 1024;

/** Gives the first time after `time` that the expression names, or Infinity. */
export type NextTime = (time: number) => number;

/** Throws if `cron` is not valid. */
export function parseCron(cron: string): NextTime {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build bundles it there
  const { Cron } = require('../vendor/croner.js') as typeof Croner;
  // The library would take it for a date.
  if (cron.includes(':')) throw new RangeError('it has a colon');
  const parsed = new Cron(cron, { utcOffset: 0, mode: '5-or-6-parts', sloppyRanges: true });
  return (time) => parsed.nextRun(new Date(time))?.getTime() ?? Infinity;
}

function checkCron(cron: string): void {
  check('Each of crons', cron, TEXT);
  if (cron.length > MAX_LENGTH) {
    throw new RangeError(`Each of crons may have ${String(MAX_LENGTH)} characters`);
  }
  try {
    if (parseCron(cron)(Date.now()) === Infinity) throw new RangeError('that day never comes');
  } catch (error) {
    const why = (error as Error).message.replace(/^CronPattern: /, '');
    throw new RangeError(`'${cron}' in crons is not a cron expression: ${why}`, { cause: error });
  }
}

export const CRONS: Rule = {
  type: 'not a record',
  expected: `an array of at most ${String(MAX_CRONS)} cron expressions, such as ["*/5 * * * *"]`,
  holds: (value: unknown) => {
    if (!Array.isArray(value) || value.length > MAX_CRONS) return false;
    (value as string[]).forEach(checkCron);
    return true;
  },
};
