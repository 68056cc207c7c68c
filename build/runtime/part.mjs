// Turns a bundle into a part of the runtime, and refuses one that a script could get at.
// docs/runtime.md describes the kinds of part.
import { basename, dirname } from 'node:path';
import { seal } from './seal.mjs';
import { Source, childrenOf } from './syntax.mjs';

/** @typedef {'sealed' | 'private' | 'bootstrap'} Kind */

const words = (/** @type {string} */ text) => new Set(text.trim().split(/\s+/));

/** These are read from the copy of the global object that is taken before any script runs. */
const LANGUAGE = words(`
  AggregateError Array ArrayBuffer BigInt BigInt64Array BigUint64Array Boolean DataView Date Error
  EvalError FinalizationRegistry Float16Array Float32Array Float64Array Function Int16Array
  Int32Array Int8Array Iterator JSON Map Math Number Object Promise Proxy RangeError ReferenceError
  Reflect RegExp Set SharedArrayBuffer String Symbol SyntaxError TypeError URIError Uint16Array
  Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakRef WeakSet WebAssembly decodeURI
  decodeURIComponent encodeURI encodeURIComponent escape globalThis isFinite isNaN parseFloat
  parseInt unescape`);

/** The runtime's own globals that libraries use. */
const RUNTIME = words('AbortController queueMicrotask structuredClone');

/** Libraries name these, and find them undefined whatever a script has declared. */
const ABSENT = words(`
  Buffer ErrorEvent HTMLElement TextDecoder TextEncoder TransformStream console dispatchEvent global process self
  syntaxError window`);

/** No script can shadow or replace these. */
const CONSTANT = words('Infinity NaN undefined');

/** @param {string} path @returns {Kind} */
export function kindOf(path) {
  if (basename(dirname(path)) === 'private') return 'private';
  return basename(dirname(path)) === 'bootstrap' ? 'bootstrap' : 'sealed';
}

/**
 * A native is only ever called, so that no bug can hand one to a script.
 * @param {Source} source
 * @param {import('./syntax.mjs').Node} node
 */
function checkNatives(source, node) {
  if (source.globalAt(node) === 'engine') {
    throw source.error(node, '`engine` may be used only as `engine.name(...)`');
  }
  const callee = node.type === 'CallExpression' ? node.callee : undefined;
  const native =
    callee?.type === 'MemberExpression' &&
    !callee.computed &&
    source.globalAt(callee.object) === 'engine';
  for (const child of childrenOf(node)) {
    if (!native || child !== callee) checkNatives(source, child);
  }
}

/**
 * The declarations that bind every global which the bundle uses.
 * @param {Source} source
 * @param {Kind} kind
 */
function bindGlobals(source, kind) {
  const names = [...new Set([...source.free].map(({ name }) => name))];
  const absent = (/** @type {string} */ name) =>
    ABSENT.has(name) || (RUNTIME.has(name) && kind !== 'sealed');
  const language = names.filter((name) => LANGUAGE.has(name));
  const unbound = names.filter(
    (name) => name !== 'engine' && ![LANGUAGE, RUNTIME, ABSENT, CONSTANT].some((s) => s.has(name)),
  );
  if (unbound.length > 0) throw new Error(`A part cannot use the globals ${unbound.join(', ')}`);
  const declarations = names.filter(absent).map((name) => `const ${name}=void 0;`);
  // No script runs in the private context, so its own globals are safe.
  if (kind !== 'private') declarations.push(`const{${language.join()}}=engine.originals();`);
  return declarations.join('');
}

/**
 * @param {string} bundle an ES module whose only export statement is its last, as esbuild writes it
 * @param {Kind} kind
 * @returns {string} the body of a function of `engine`, which returns the exports
 */
export function toPart(bundle, kind) {
  const source = new Source(bundle);
  checkNatives(source, source.program);
  const last = source.program.body.at(-1);
  if (last?.type !== 'ExportNamedDeclaration') throw new Error('A part must export something');
  const textOf = (/** @type {import('acorn').Node} */ node) => bundle.slice(node.start, node.end);
  const members = last.specifiers.map((each) => `${textOf(each.exported)}:${textOf(each.local)}`);
  const locals = last.specifiers.map((each) => textOf(each.local));
  const exports = `{__proto__:null,${members.join()}}`;
  const statements = source.program.body.slice(0, -1);
  const body =
    kind === 'sealed'
      ? seal(source, statements, { language: LANGUAGE, runtime: RUNTIME }, locals)
      : bundle.slice(0, last.start);
  const part = `"use strict";${bindGlobals(source, kind)}${body};return${exports}`;
  checkPart(part, kind);
  return part;
}

/**
 * Checks the finished text afresh, so that a fault in the steps above cannot open the runtime.
 * @param {string} part
 * @param {Kind} kind
 */
export function checkPart(part, kind) {
  if (!part.startsWith('"use strict";')) throw new Error('A part must be strict');
  for (const { name } of new Source(`(function(engine){${part}\n})`).free) {
    if (CONSTANT.has(name) || (kind === 'private' && LANGUAGE.has(name))) continue;
    throw new Error(`A part cannot use the globals ${name}`);
  }
}
