// Reading a bundle, and writing it out again with some of its nodes replaced.
import { parse } from 'acorn';
import { analyze } from 'eslint-scope';

/** @typedef {import('acorn').AnyNode} Node */

/** @param {unknown} value @returns {value is Node} */
const isNode = (value) => typeof value === 'object' && value !== null && 'type' in value;

/**
 * In the order of the source.
 * @param {Node} node
 */
export function childrenOf(node) {
  return Object.values(node)
    .flat()
    .filter(isNode)
    .sort((a, b) => a.start - b.start);
}

/** The text of a module, which makes all of it strict, and its syntax tree. */
export class Source {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    this.program = parse(text, { ecmaVersion: 2025, sourceType: 'module', ranges: true });
    const tree = /** @type {import('estree').Program} */ (/** @type {unknown} */ (this.program));
    const { globalScope } = analyze(tree, { ecmaVersion: 2025, sourceType: 'module' });
    /** The identifiers that refer to no declaration. */
    this.free = new Set(globalScope?.through.map(({ identifier }) => identifier));
  }

  /** @param {Node} node @returns {string | undefined} its name, if it refers to a global */
  globalAt(node) {
    return node.type === 'Identifier' && this.free.has(node) ? node.name : undefined;
  }

  /**
   * The node's text, with each child's replaced.
   * @param {Node} node
   * @param {(child: Node) => string} replace
   */
  splice(node, replace) {
    let text = '';
    let at = node.start;
    for (const child of childrenOf(node)) {
      text += this.text.slice(at, child.start) + replace(child);
      at = child.end;
    }
    return text + this.text.slice(at, node.end);
  }

  /** @param {Node} node @param {string} problem */
  error(node, problem) {
    return new Error(`${problem}, at: ${this.text.slice(node.start, node.start + 80)}`);
  }
}
