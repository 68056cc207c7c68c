// Runs a use of the runtime with a tripwire on everything that a script can replace.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ivm from '../../../dist/isolated-vm/index.js';
import { ENGINE } from '../../../dist/tenant/tenant.js';
import { OUT } from '../support.mjs';
import { vandal } from './vandal.mjs';

/** A tripwire tells the runtime from the test by its caller's frame, which the real engine hides. */
export const WITH_FRAMES = { [ENGINE]: join(OUT, 'donky-unsealed-engine') };

const SYMBOLS = ['iterator', 'asyncIterator', 'hasInstance', 'isConcatSpreadable', 'match']
  .concat('replace', 'species', 'split', 'toPrimitive', 'toStringTag')
  .map((name) => `@${name}`);

/** What a script may add to the prototypes that everything inherits from, for `parts` to find. */
function additionsFor(parts) {
  const words = parts.flatMap((part) =>
    readFileSync(join(OUT, `gen/engine/${part}.js`), 'utf8').match(/(?<![\w$])[a-z_]\w*/g),
  );
  const indices = ['0', '1', '2', '3'];
  return [
    ...[...new Set([...words, ...SYMBOLS, ...indices, 'cause'])]
      .filter((key) => !(key in Object.prototype))
      .map((key) => ['Object', true, key]),
    ...[...indices, 'then', 'get', 'value'].map((key) => ['Array', true, key]),
  ];
}

function languageGlobals() {
  const isolate = new ivm.Isolate();
  const names = 'Object.getOwnPropertyNames(globalThis).filter((name) => name !== "console")';
  const found = isolate.createContextSync().evalSync(names, { copy: true });
  isolate.dispose();
  return found;
}

/**
 * `use` runs in a tenant from `create(options)`, so it can name nothing outside itself. It may be
 * asynchronous, and must give text. It runs three times: untouched; with the language's built-ins
 * replaced before any of `parts` has loaded; and with the runtime's classes replaced too. Returns the
 * text, which must be the same each time.
 */
export async function assertSealed(create, parts, use, options) {
  const language = languageGlobals();
  const start = () => {
    const tenant = create({ ...WITH_FRAMES, ...options });
    const source = `const vandal = (${vandal})(${JSON.stringify(language)});`;
    tenant.evalSync(source, { filename: 'vandal.js' });
    tenant.evalSync(`const use = ${use}`, { filename: 'use.js' });
    return tenant;
  };
  const untouched = start();
  const right = await untouched.call('use');
  assert.equal(typeof right, 'string');
  const targets = [...untouched.callSync('vandal.targets'), ...additionsFor(parts)];
  const isEarly = ([holder, , key]) =>
    holder === 'global'
      ? language.includes(key)
      : language.includes(holder) || /^(?:\w+Iterator|TypedArray|Generator)$/.test(holder);

  const tenant = start();
  for (const early of [true, false]) {
    const chosen = targets.filter((target) => isEarly(target) === early);
    tenant.callSync('vandal.replace', [chosen, 'tripwire']);
    const result = await tenant.call('use').catch((error) => error);
    assert.equal(tenant.callSync('vandal.trips'), '');
    assert.equal(result, right);
  }
  return right;
}
