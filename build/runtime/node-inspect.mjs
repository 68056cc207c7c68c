// Gives engine/runtime/inspect.ts the modules that Node prints values with, from Node's pinned
// source. inspect.js is changed on the way, and the build fails if a change no longer applies.
// `ours` in the new text is engine/runtime/inspect/hooks.ts.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Source } from './syntax.mjs';

/** @typedef {import('./syntax.mjs').Node} Node */

/** Each is replaced by the hook of the same name. */
const REPLACED = ['getStackString', 'hasBuiltInToString', 'removeDuplicateErrorKeys'];

/** The expressions that hold a script's object. Reading from one must run no getter or trap. */
const SCRIPTS = new Set(['value', 'err', 'descriptor.value', 'ObjectGetPrototypeOf(value)']);

/** @type {[old: string, replacement: string][]} */
const EDITS = [
  // No getter or trap runs.
  ['({ cause } = err)', 'cause = err.cause'],
  ['SymbolIterator in value', 'ours.inheritsKey(value, SymbolIterator)'],
  ['object instanceof proto', 'FunctionPrototypeSymbolHasInstance(proto, object)'],
  ['context instanceof Object', 'FunctionPrototypeSymbolHasInstance(Object, context)'],
  ['value.constructor && value.constructor.prototype === value', 'ours.isPrototype(value)'],
  ['formatSet, null, value)', 'formatSet, null, ours.itemsOf(value))'],
  ['formatMap, null, value)', 'formatMap, null, ours.itemsOf(value))'],
  ['formatSet, null, SetPrototypeValues(value))', 'formatSet, null, ours.itemsOf(value))'],
  ['formatMap, null, MapPrototypeEntries(value))', 'formatMap, null, ours.itemsOf(value))'],
  ['constructor !== null ? value : new RegExp(value)', 'value'],

  // A huge value takes little time and memory.
  ['newLength > 2 ** 27', 'newLength > ours.maxLength()'],
  [
    'for (i = 0; i < keys.length; i++) {',
    `for (let written = 0; i < keys.length; written += output[output.length - 1].length, i++) {
      if (written > ours.maxLength()) {
        output.push(remainingText(keys.length - i));
        break;
      }`,
  ],
  ['const keys = ObjectKeys(value);', 'const keys = ours.firstKeys(value, maxLength);'],
  ['keys = ObjectKeys(value);', 'keys = ours.namesOf(value);'],
  ['keys.splice(0, value.length)', 'if (ctx.showHidden) keys.splice(0, value.length)'],

  // Web objects show what they hold.
  [
    '} else if (isBoxedPrimitive(value)) {',
    `} else if ((formatter = ours.webFormatter(value, keys, formatProperty, formatMap)) !== undefined) {
      braces = [getCtxStyle(value, constructor, tag) + '{', '}', 'web'];
      if (formatter === null) return braces[0] + '}';
    } else if ((formatter = getEmptyFormatArray, isBoxedPrimitive(value))) {`,
  ],

  // Node breaks their lines as if each stood alone, and had no name.
  [
    'braces[0].length + base.length + 10',
    "(braces[2] === 'web' ? 1 - ctx.indentationLvl : braces[0].length) + base.length + 10",
  ],

  // These print as Node 24 does.
  ["`[${ctx.stylize(tmp, 'symbol')}]`", "ours.markHidden(ctx.stylize(tmp, 'symbol'), desc)"],
  ['`[${tmp}]`', "`[${keyStrRegExp.test(key) ? tmp : ctx.stylize(strEscape(key), 'string')}]`"],
  ['`{ byteLength: ', '`{ [byteLength]: '],
  ['{ value: value[key], enumerable: true }', '{ value: value[key], enumerable: false }'],
  ["'cause' in err", "ObjectPrototypeHasOwnProperty(err, 'cause')"],
  [
    'ArrayIsArray(err.errors)',
    "ArrayIsArray(err.errors) && ObjectPrototypeHasOwnProperty(err, 'errors')",
  ],
  ['stack = improveStack(', 'ours.addSuppressed(err, keys); stack = improveStack('],
  [
    "if (tag !== '' && constructor !== tag) {\n    return",
    'if (tag.endsWith(`.${constructor}`)) return `${tag}${size} `;\n$&',
  ],
  ['if (!numericSeparator) {\n    //', 'if (!numericSeparator || ours.hasNoGroups(number)) {\n//'],
  ['const string = String(integer);', "const string = String(number).split('.')[0];"],
];

/** @param {string} text */
function edit(text) {
  for (const [old, replacement] of EDITS) {
    if (text.split(old).length !== 2) throw new Error(`Node's inspect.js must have, once: ${old}`);
    text = text.replace(old, replacement);
  }
  const source = new Source(text);
  const unused = new Set(REPLACED);
  /** @param {Node} node @returns {string} */
  const emit = (node) => {
    if (node.type === 'FunctionDeclaration' && node.id && unused.delete(node.id.name)) {
      return `const ${node.id.name} = ours.${node.id.name};`;
    }
    if (node.type === 'Property' && node.shorthand) return emit(node.value);
    if (node.type === 'MemberExpression') {
      const object = text.slice(node.object.start, node.object.end);
      const key = emit(node.property);
      if (SCRIPTS.has(object)) return `ours.peek(${object}, ${node.computed ? key : `'${key}'`})`;
    }
    return source.splice(node, emit);
  };
  const edited = emit(source.program);
  if (unused.size > 0) throw new Error(`Node's inspect.js has no ${[...unused].join(', ')}`);
  return edited;
}

/**
 * Resolves `node-inspect:ID` to a function that runs Node's module ID and returns its exports.
 * @param {string} nodeDir
 * @returns {import('esbuild').Plugin}
 */
export function nodeInspect(nodeDir) {
  return {
    name: 'node-inspect',
    setup(build) {
      build.onResolve({ filter: /^node-inspect:/ }, ({ path }) => ({
        path: join(nodeDir, 'lib', `${path.slice(path.indexOf(':') + 1)}.js`),
        pluginData: 'node-inspect',
      }));
      build.onLoad({ filter: /\/lib\/internal\// }, ({ path, pluginData }) => {
        if (pluginData !== 'node-inspect') return undefined;
        const text = readFileSync(path, 'utf8');
        return {
          contents: `export default function (primordials, internalBinding, require, ours) {
            const module = {};
            ${path.endsWith('/inspect.js') ? edit(text) : text}
            return module.exports;
          }`,
        };
      });
    },
  };
}
