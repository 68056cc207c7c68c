// The command line of `npm run bench`.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';

export const USAGE = `npm run bench -- [options]

  --script FILE        times your own script on every contestant, in place of the rows
  --timeout SECONDS    the longest that one run of that script may take; 10 by default
  --only REGEX         the rows whose names match, or single tests, as in 'Kraken/audio'
  --contestants REGEX  the contestants whose names match
  --rounds N           how many rounds each row has
  --seconds N          how long each suite takes, in place of --rounds
  --control            adds 'no domain' to the suites a second time, to show the method's error
  --quick              few tests and rounds: a check, and no measurement
  --json               prints JSON in place of tables
  --no-build           uses the build that is there`;

const FOR_A_SCRIPT = ['timeout'];
const FOR_ROWS = ['only', 'seconds', 'control'];

/**
 * @param {string} option
 * @param {string | undefined} text
 */
function wholeNumber(option, text) {
  if (text === undefined) return undefined;
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new Error(`--${option} takes a whole number from 1 to 999999, and got '${text}'`);
}

/**
 * @param {string} option
 * @param {string} text
 */
function pattern(option, text = '') {
  try {
    return text && new RegExp(text).source;
  } catch (error) {
    throw new Error(`--${option}: ${/** @type {Error} */ (error).message}`, { cause: error });
  }
}

/** @param {string[]} args */
export function parseOptions(args) {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      script: { type: 'string' },
      timeout: { type: 'string' },
      only: { type: 'string' },
      contestants: { type: 'string' },
      rounds: { type: 'string' },
      seconds: { type: 'string' },
      control: { type: 'boolean' },
      quick: { type: 'boolean' },
      json: { type: 'boolean' },
      'no-build': { type: 'boolean' },
      help: { type: 'boolean' },
    },
  });
  if (positionals.length > 0) {
    // Without the two dashes, npm takes the options for itself, and passes on only their values.
    throw new Error(
      `'${positionals[0]}' is not an option. Write, for example: npm run bench -- --script FILE`,
    );
  }
  const { control = false, quick = false, json = false, help = false } = values;
  if (values.rounds && values.seconds) throw new Error('give --rounds or --seconds, and not both');
  const { script } = values;
  const [misplaced] = (script === undefined ? FOR_A_SCRIPT : FOR_ROWS).filter(
    (name) => name in values,
  );
  if (misplaced) {
    throw new Error(
      `--${misplaced} ${script === undefined ? 'needs' : 'does not go with'} --script`,
    );
  }
  if (script === '') throw new Error('--script takes the path of a file');
  return {
    // npm runs its scripts in the package's folder, and says here where it was started.
    script: script && resolve(process.env.INIT_CWD ?? '', script),
    timeout: wholeNumber('timeout', values.timeout) ?? 10,
    ...{ control, quick, json, help, building: !values['no-build'] },
    only: pattern('only', values.only),
    contestants: pattern('contestants', values.contestants),
    rounds: wholeNumber('rounds', values.rounds),
    seconds: wholeNumber('seconds', values.seconds),
  };
}
