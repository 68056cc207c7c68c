// The names that a CommonJS module's text exports, as Node finds them.
// eslint-disable-next-line @typescript-eslint/no-require-imports -- its ES module would compile Wasm
import lexer = require('cjs-module-lexer');

export function exportsIn(source: string): [names: string[], reexports: string[]] {
  try {
    const { exports, reexports } = lexer.parse(source);
    return [exports, reexports];
  } catch {
    // As in Node, a text that the lexer cannot follow declares nothing.
    return [[], []];
  }
}
