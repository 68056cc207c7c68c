// Shared by the tests of copying values.
import fc from 'fast-check';

const key = fc.oneof(
  fc.constantFrom('a', 'b', 'é', 'Ā', '', '__proto__', 'length', 'toString', 'k'.repeat(128)),
  fc.string(),
  fc.nat(2000).map(String),
);

const tree = fc.anything({
  withBigInt: true,
  withBoxedValues: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withSparseArray: true,
  withTypedArray: true,
  stringUnit: 'binary',
  key,
});

function objectsIn(root) {
  const found = new Set([root]);
  for (const object of found) {
    const inside = object instanceof Map || object instanceof Set ? [...object].flat() : [];
    for (const value of [...inside, ...Object.values(object)]) {
      if (Object(value) === value) found.add(value);
    }
  }
  return [...found];
}

/** Makes one of the objects in `root` hold another, which may be its parent. */
function link(root, [from, to]) {
  const objects = objectsIn(root);
  const [source, target] = [objects[from % objects.length], objects[to % objects.length]];
  if (source instanceof Map) source.set('link', target);
  else if (source instanceof Set) source.add(target);
  else if (Array.isArray(source) || source.__proto__ === Object.prototype) source.link = target;
  return root;
}

/** Values of every kind that structuredClone copies, with cycles and shared parts. */
export const anything = fc
  .tuple(fc.array(tree, { maxLength: 3 }), fc.array(fc.tuple(fc.nat(), fc.nat()), { maxLength: 3 }))
  .map(([trees, links]) => links.reduce(link, structuredClone(trees)));

/** Equal for two values if they have the same types, contents, order and sharing. */
export function fingerprint(root) {
  const numbers = new Map();
  const visit = (value) => {
    if (Object(value) !== value) return value;
    if (numbers.has(value)) return ['again', numbers.get(value)];
    numbers.set(value, numbers.size);
    const type = Object.getPrototypeOf(value).constructor.name;
    if (ArrayBuffer.isView(value)) {
      return [type, value.byteOffset, value.byteLength, visit(value.buffer)];
    }
    if (value instanceof ArrayBuffer) return [type, new Uint8Array(value).join()];
    if (value instanceof Map) return [type, [...value].map((entry) => entry.map(visit))];
    if (value instanceof Set) return [type, [...value].map(visit)];
    if (value instanceof RegExp) return [type, String(value)];
    if (type !== 'Object' && type !== 'Array') return [type, value.valueOf()];
    const length = type === 'Array' && value.length;
    return [type, length, Object.entries(value).map((entry) => entry.map(visit))];
  };
  return visit(root);
}

const count = (length, make) => Array.from({ length }, (_, i) => make(i));

/** Each is large enough to take many steps, and to cross the thresholds of its kind. */
export const LARGE = {
  integers: () => count(100_000, (i) => i),
  'numbers and then text': () => [...count(100_000, (i) => i + 0.5), 'end'],
  'an array with a name': () => Object.assign(count(100_000, String), { note: 1 }),
  'an array with holes': () => count(100_000, String).fill(undefined, 5, 9).concat(Array(9), 1),
  'a sparse array': () => Object.assign([1, 2], ...count(40_000, (i) => ({ [i * 1e5 + 7]: i }))),
  rows: () => count(30_000, (id) => ({ id, tags: [id, { of: `row ${id}` }] })),
  'many shapes': () => count(30_000, (i) => ({ [`k${i % 40}`]: { [`k${i % 33}`]: i }, last: i })),
  'shared rows': () => ((rows) => [rows, rows.toReversed()])(count(50_000, (id) => ({ id }))),
  'many keys': () => Object.fromEntries(count(40_000, (i) => [i % 2 ? `key ${i}` : i * 999, i])),
  'a map': () => new Map(count(10_000, (i) => [{ i }, new Set([i, 1n << BigInt(i % 99)])])),
  views: () => count(10_000, (i) => new Float64Array([i, i, i, i])),
  'a buffer': () => new Uint32Array(2_500_000).map((_, i) => i),
  'long strings': () => ['abcdefg'.repeat(2e6), `${'abcdefg'.repeat(1e6)}😀`],
  nesting: () => count(999, () => 0).reduce((inner) => ['x'.repeat(9000), inner, 'y'], 0),
};
