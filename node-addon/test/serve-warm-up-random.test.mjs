// Random programs give the same answers after a warm-up as before it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { site } from './serving.mjs';
import { sized } from './support.mjs';
import { warmed } from './warming.mjs';

const PLACES = [
  ...['early', 'late', 'unset', 'plain.a', 'plain.b', 'plain.added', 'plain.inner.c', 'table.key'],
  ...['point.x', 'point.y', 'list[0]', 'list[2]', 'doubles[1]', 'box.value'],
];
const VALUES = [
  'i',
  '7',
  '0.5',
  'i * 1e9',
  '"text"',
  '`t${i}`',
  'null',
  '({ n: i })',
  '[i]',
  'map',
];
const STATE = `let early = 1, late = 2.5, unset;
  class Point { x = 1; y = 1.5; }
  const plain = { a: 1, b: 'b', inner: { c: 1 } }, table = Object.create(null), point = new Point();
  const list = [1, 2, 3], doubles = [0.5, 1.5], map = new Map([[0, 0]]), bytes = new Uint8Array(100);
  const box = ((held) => ({ get value() { return held }, set value(given) { held = given } }))(1);`;

function programOf(seed) {
  const below = (count) => Math.floor(((seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff) * count);
  const pick = (choices) => choices[below(choices.length)];
  const change = () =>
    pick([
      `${pick(PLACES)} = ${pick(VALUES)}`,
      `${pick(PLACES)} = ${pick(VALUES)}`,
      `${pick(PLACES)} ??= ${pick(VALUES)}`,
      `delete ${pick(['plain.a', 'plain.b', 'table.key', 'list[0]', 'point.x'])}`,
      `${pick(['list', 'doubles'])}.${pick(['pop()', 'shift()', `unshift(${pick(VALUES)})`, 'length = 0'])}`,
      `map.${pick([`set(i % 9, ${pick(VALUES)})`, 'delete(0)', 'clear()'])}`,
      'bytes[i % 3]++',
    ]);
  const read = () => pick([...PLACES, 'list.length', 'map.get(0)', 'map.size', 'bytes[1]']);
  // Some changes come in the made-up request, and some only in real ones, which optimised code has not seen.
  const when = () =>
    `${pick(['', '', 'real && ', '!real && '])}i ${pick(['===', '>'])} ${below(60)}`;
  const many = (count, make) => Array.from({ length: count }, make);
  return `(() => { ${STATE}
    const show = () => [${many(6, read)}];
    const change = (i, real) => { ${many(1 + below(6), () => `if (${when()}) ${change()};`).join(' ')} };
    return (real) => { let hash = 0;
      for (let i = 0; i < 60; i++) { hash = mix(hash, show()); change(i, real) }
      return hash } })()`;
}

for (let seed = 1; seed <= sized(2, 60); seed++) {
  test(`random programs, from seed ${seed}`, async (context) => {
    const programs = Array.from({ length: 20 }, (_, i) => programOf(seed * 7919 + i * 104729));
    const { record, answers } = await warmed(
      context,
      `const mix = (hash, seen) => { const text = JSON.stringify(seen);
        for (let i = 0; i < text.length; i++) hash = (Math.imul(hash, 31) + text.charCodeAt(i)) | 0;
        return hash };
      const programs = [${programs}];
      ${site('return Response.json(programs.map((run) => run(request.url.endsWith("real"))))')}`,
      ['/', '/real'],
    );
    assert.equal(record.result, 'optimized', record.message);
    assert.deepEqual([answers[0][0], answers[1][0]], [200, 200]);
    assert.notEqual(answers[0][1], answers[1][1]);
  });
}
