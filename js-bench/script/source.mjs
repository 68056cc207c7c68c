// Reads a user's script, and makes the two forms of it that every contestant runs.
import { readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { parse } from 'acorn';
import { buildSync } from 'esbuild';

/**
 * @typedef {object} Script both forms use guest.mjs, and keep the file's line numbers
 * @property {string} name
 * @property {string} first runs it as it is
 * @property {string} warm defines it as a function, because top-level `const` cannot run twice
 * @property {boolean} bundled
 */

const TYPESCRIPT = /\.[cm]?ts$/i;
/** @type {import('acorn').Options} */
const SYNTAX = { ecmaVersion: 'latest', allowAwaitOutsideFunction: true };
const STRICT = '"use strict";';

/** @param {string} path */
function read(path) {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const { errno } = /** @type {NodeJS.ErrnoException} */ (error);
    const reason = errno === undefined ? 'it is not UTF-8' : getSystemErrorMap().get(errno)?.[1];
    throw new Error(`cannot read ${path}: ${reason}`, { cause: error });
  }
}

/** @param {string} source */
function isScript(source) {
  try {
    parse(source, SYNTAX);
    return true;
  } catch {
    return false;
  }
}

/**
 * Whether a syntax tree has an `await` outside all of its functions.
 * @param {unknown} node
 * @returns {boolean}
 */
function hasAwait(node) {
  if (typeof node !== 'object' || node === null) return false;
  const fields = /** @type {{ type?: string, await?: boolean, kind?: string }} */ (node);
  if (fields.type?.includes('Function')) return false;
  const awaits = fields.type === 'AwaitExpression' || fields.await || fields.kind === 'await using';
  return awaits || Object.values(node).some(hasAwait);
}

/**
 * One script with all that the file imports. It throws the file's syntax errors too.
 * @param {string} path
 */
function bundle(path) {
  try {
    const { outputFiles } = buildSync({
      // An entry's exports would stay in the bundle.
      stdin: { contents: `import ${JSON.stringify(path)}`, resolveDir: dirname(path) },
      absWorkingDir: dirname(path),
      ...{ bundle: true, format: 'esm', treeShaking: false, ignoreAnnotations: true },
      ...{ supported: { 'import-meta': false }, write: false, logLevel: 'silent' },
    });
    return STRICT + (outputFiles[0]?.text ?? '');
  } catch (error) {
    const [first] = /** @type {Partial<import('esbuild').BuildFailure>} */ (error).errors ?? [];
    if (!first?.location) throw error;
    const { file, line, column } = first.location;
    throw new Error(`${file}:${line}:${column + 1}: ${first.text}`, { cause: error });
  }
}

/**
 * Keeps the value of the last expression at the top level, which is the script's result.
 * @param {string} source
 * @param {import('acorn').Program} program
 */
function keepingResult(source, program) {
  const last = program.body.filter((each) => each.type === 'ExpressionStatement').at(-1);
  if (!last || last.directive === 'use strict') return source;
  const { start, end } = last;
  const expression = source.slice(start, source[end - 1] === ';' ? end - 1 : end);
  return `${source.slice(0, start)}$bench.value = (${expression});${source.slice(end)}`;
}

/**
 * @param {string} path
 * @returns {Script}
 */
export function readScript(path) {
  // A shebang is allowed only at the very start.
  const text = read(path).replace(/^#!/, '//');
  const bundled = TYPESCRIPT.test(path) || !isScript(text);
  const source = bundled ? bundle(path) : text;
  const program = parse(source, SYNTAX);
  const body = keepingResult(source, program);
  const awaits = hasAwait(program);
  const warm = `void ($bench.script = ${awaits ? 'async ' : ''}function () {${body}\n});`;
  const first = awaits ? `${warm} $bench.again()` : `${body}\n;$bench.finish()`;
  return { name: basename(path), first, warm, bundled };
}
