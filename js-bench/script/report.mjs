// The times of a user's script as a table, and what the script gave.
import { printable } from '../../dist/tenant/console.js';
import { markdown, withInterval } from '../report.mjs';

/** @typedef {import('./race.mjs').ScriptResult} ScriptResult */

const MOST_LINES = 20;
const MOST_COLUMNS = 200;

/** @type {(text: string, from?: number) => string} */
function clipped(text, from = 0) {
  const end = from + MOST_COLUMNS;
  return `${from > 0 && text[from - 1] !== '\n' ? '…' : ''}${text.slice(from, end)}${text.length > end ? '…' : ''}`;
}

/** @param {string} output */
function excerptOf(output) {
  const lines = output.split('\n').slice(0, -1);
  const more = lines.length > MOST_LINES ? [`and ${lines.length - MOST_LINES} more lines`] : [];
  return [...lines.slice(0, MOST_LINES), ...more].map((line) => `  ${clipped(line)}`);
}

/**
 * Shows a text once if all have the same, and otherwise each one's from just before they part.
 * @param {ScriptResult['results']} results
 * @param {'result' | 'output'} part
 */
function differencesIn(results, part) {
  const texts = [...new Set(results.map((each) => each[part]))];
  if (texts.length < 2) return undefined;
  const [one = ''] = texts;
  let at = 0;
  while (texts.every((text) => text[at] === one[at])) at++;
  const from = Math.max(one.slice(0, at).lastIndexOf('\n') + 1, at - MOST_COLUMNS / 2);
  const lines = texts.map((text) => {
    const names = results.filter((each) => each[part] === text).map((each) => each.name);
    const end = text.indexOf('\n', at);
    return `  ${names.join(', ')}: ${clipped(end < 0 ? text : text.slice(0, end), from)}`;
  });
  const where = part === 'output' ? `, from line ${one.slice(0, at).split('\n').length}` : '';
  return [`The ${part} differs between contestants${where}:`, ...lines];
}

/** @param {ScriptResult} race */
export function textOf({ script, rounds, baseline, results, failures }) {
  const table = markdown([
    [
      `${script}; ${rounds} ${rounds > 1 ? 'rounds' : 'round'}`,
      ...['first run', 'warm run'].flatMap((run) => [`${run}, ms`, `speed against ${baseline}`]),
    ],
    ...results.map(({ name, first, warm }) => [
      name,
      ...[first, warm].flatMap(({ ms, speed }) => [
        withInterval(ms),
        name === baseline ? '' : withInterval(speed),
      ]),
    ]),
  ]);
  const { result = '', output = '' } = results[0] ?? {};
  const varying = results.filter((each) => each.varies).map((each) => each.name);
  const finished = [
    table,
    ...(differencesIn(results, 'result') ?? [`Result: ${clipped(result)}`]),
    ...(differencesIn(results, 'output') ?? (output ? ['Output:', ...excerptOf(output)] : [])),
    ...(varying.length > 0
      ? [`The result or the output changes from round to round on ${varying.join(', ')}.`]
      : []),
  ];
  const failed = Object.entries(failures).map(([name, why]) => `${name} failed: ${clipped(why)}`);
  return printable([...(results.length > 0 ? finished : []), ...failed].join('\n'));
}
