// `node schema.mjs SCHEMA.ts HEADER.h` writes the protocol's numbers for C++.
import { readFileSync, writeFileSync } from 'node:fs';
import { transform } from 'esbuild';

const [source = '', header = ''] = process.argv.slice(2);

/** Their members are the protocol's own words. The others' would clash, and are scoped. */
const UNSCOPED = ['RequestKind', 'ReplyKind', 'Flag', 'Outcome', 'Tag'];

/** @param {string} name as MAX_SIZE or maxSize */
function constantOf(name) {
  const words = name === name.toUpperCase() ? name.toLowerCase() : name;
  return `k${words.replace(/(?:^|_)(.)/g, (_, /** @type {string} */ first) => first.toUpperCase())}`;
}

/** @param {[string, number | Record<string, number>]} entry */
function declare([name, value]) {
  if (typeof value === 'number') return `constexpr uint32_t ${constantOf(name)} = ${value};`;
  const members = Object.entries(value).map(([key, number]) => `${constantOf(key)} = ${number}`);
  return `enum ${UNSCOPED.includes(name) ? '' : 'class '}${name} : uint8_t { ${members.join(', ')} };`;
}

const { code } = await transform(readFileSync(source, 'utf8'), { loader: 'ts' });
const schema = /** @type {Record<string, number | Record<string, number>>} */ (
  await import(`data:text/javascript,${encodeURIComponent(code)}`)
);
const lines = [
  '// Generated from protocol/schema.ts.',
  '#pragma once',
  '#include <cstdint>',
  'namespace donky::protocol {',
  ...Object.entries(schema).map(declare),
  '}',
];
writeFileSync(header, `${lines.join('\n')}\n`);
