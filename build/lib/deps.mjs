// The checkout's location, and the pins in its DEPS file.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const file = readFileSync(join(ROOT, 'DEPS'), 'utf8');
const text = file.replace(/^\s*#.*$/gm, '');
const vars = /** @type {Record<string, string>} */ (
  JSON.parse(/^vars = (\{.*?^\})/ms.exec(text)?.[1] ?? '{}')
);

/**
 * @param {string} name
 * @returns {string}
 */
export function pin(name) {
  const value = vars[name];
  if (value === undefined) throw new Error(`DEPS has no variable named ${name}`);
  return value;
}

/**
 * Returns the text of DEPS, with new values for some of its variables.
 * @param {Record<string, string>} pins
 */
export function withPins(pins) {
  return Object.entries(pins).reduce(
    (result, [name, value]) =>
      result.replace(`"${name}": "${pin(name)}"`, () => `"${name}": ${JSON.stringify(value)}`),
    file,
  );
}
