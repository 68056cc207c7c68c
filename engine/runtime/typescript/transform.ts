// Sucrase, made to leave each token at its line and column. It has no option for that, so two of its
// methods are replaced. Where it has to add text, a last line says what has moved.
import { type Options, transform } from 'sucrase';
import TokenProcessor from 'sucrase/dist/esm/TokenProcessor.js';
import RootTransformer from 'sucrase/dist/esm/transformers/RootTransformer.js';
import { type Span, movedLine } from './moved';

const blank = (text: string): string =>
  /[\n\r\u2028\u2029]/.test(text)
    ? text.replace(/[^\n\r\u2028\u2029]/g, ' ')
    : ' '.repeat(text.length);

TokenProcessor.prototype.removeInitialToken = function () {
  this.replaceToken(blank(this.currentTokenCode()));
};

TokenProcessor.prototype.replaceTokenTrimmingLeftWhitespace = function (text) {
  const before = blank(this.previousWhitespaceAndComments());
  // An arrow's parenthesis goes after its return type, which may have a line break.
  const arrow = text === ') =>';
  this.resultCode += arrow ? `${before.replace(/ $/, '')})` : before;
  this.resultMappings[this.tokenIndex] = this.resultCode.length;
  this.resultCode += arrow ? '=>' : text || blank(this.currentTokenCode());
  this.tokenIndex++;
};

// eslint-disable-next-line @typescript-eslint/unbound-method -- it is given its receiver
const transformTokens = RootTransformer.prototype.transform;

RootTransformer.prototype.transform = function () {
  const { code, mappings } = transformTokens.call(this);
  const { code: source, tokens } = this.tokens;
  const spans: Span[] = [];
  for (const [i, { start, end }] of tokens.entries()) {
    const [at, last] = [mappings[i], spans.at(-1)];
    if (at === undefined || (last && at < last[0])) continue;
    const length = code.startsWith(source.slice(start, end), at) ? end - start : 0;
    if (last && at - last[0] === start - last[1]) last[2] = at - last[0] + length;
    else spans.push([at, start, length]);
  }
  const moved = spans.some(([inCode, inSource]) => inCode !== inSource);
  return { code: moved ? code + movedLine(source, code, spans) : code, mappings };
};

export function transformInPlace(source: string, options: Options): string {
  return transform(source, options).code;
}
