// Writes the engine's lists of the runtime's parts, and of the globals that they export. A part names
// those in comments that start with `Globals:`, or `Node globals:` if they come with `nodeCompat`.
// Usage: tables.mjs FOLDER SOURCE...
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

const [folder = '', ...sources] = process.argv.slice(2);
const parts = sources.map((path) => ({
  name: basename(path, '.ts'),
  isPrivate: path.includes('/private/'),
  text: readFileSync(path, 'utf8'),
}));

/** An unchanged file keeps its date, so that nothing is compiled again. @param {string[]} lines */
function write(/** @type {string} */ name, lines) {
  const [path, text] = [join(folder, name), `${lines.join('\n')}\n`];
  if (!existsSync(path) || readFileSync(path, 'utf8') !== text) writeFileSync(path, text);
}

const rowsOf = (/** @type {boolean} */ isPrivate) =>
  parts.flatMap((part, i) => (part.isPrivate === isPrivate ? `{"${part.name}", kText${i}},` : []));

write('part-table.inc', [
  ...parts.map(({ name }, i) => `constexpr char kText${i}[] = {\n#embed "engine/${name}.js"\n};`),
  ...['Part sealed_parts[] = {', ...rowsOf(false), '};'],
  ...['Part private_parts[] = {', ...rowsOf(true), '};'],
]);

write(
  'global-table.inc',
  parts.flatMap(({ name: part, text }) =>
    [...text.matchAll(/^\/\/ (Node g|G)lobals: (.*)/gm)].flatMap(([, kind, names = '']) =>
      names
        .split(', ')
        .map(
          (name) => `{"${name}", "${part}", nullptr, Group::${kind === 'G' ? 'kWeb' : 'kNode'}},`,
        ),
    ),
  ),
);
