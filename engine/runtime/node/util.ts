// What `node:util` needs beyond the lib/ of Node 20.
import { type Method, lib, nodeError } from './lib';

const VARIABLE =
  /^[ \t]*(?:export[ \t]+)?([^\s#=][^\n=]*?)[ \t]*=[ \t]*(?:(["'`])([^]*?)\2.*|(.*))/gm;

/** The variables of a `.env` file. */
export function parseEnv(text: string): Record<string, string> {
  const pairs = [...text.replaceAll('\r', '').matchAll(VARIABLE)].map((match) => {
    const [, name = '', quote, quoted = '', bare] = match;
    if (bare !== undefined)
      return [name, /^["'`]/.test(bare) ? bare : bare.replace(/#.*/, '').trim()];
    return [name, quote === '"' ? quoted.replaceAll('\\n', '\n') : quoted];
  });
  return Object.fromEntries(pairs) as Record<string, string>;
}

const FRAME = /^ {4}at (?!async )(?:(.*?) \()?(?:eval at .*\), )?(.*):(\d+):(\d+)\)?$/gm;
/** What a stack adds to a function's name. */
const DECORATION = /^new |^[\w$]+\.(?:<anonymous>$)?| \[as .*/g;

function getCallSites(count: unknown = 10): object[] {
  const most = typeof count === 'object' ? 10 : count;
  lib('internal/validators').validateInteger(most, 'frameCount', 1, 200);
  return [...engine.frames().matchAll(FRAME)].slice(0, most as number).map((match) => {
    const [, name = '', scriptName, line, at] = match;
    const [functionName, column] = [name.replace(DECORATION, ''), Number(at)];
    return { functionName, scriptName, lineNumber: Number(line), column, columnNumber: column };
  });
}

function getSystemErrorMessage(errno: number): string {
  lib('internal/validators').validateNumber(errno, 'err');
  if (errno >= 0 || !Number.isSafeInteger(errno)) {
    throw nodeError('ERR_OUT_OF_RANGE', 'err', 'a negative integer', errno);
  }
  return lib('internal/errors').uvErrmapGet(errno)?.[1] ?? `Unknown system error ${String(errno)}`;
}

export function extendUtil(util: Record<string, unknown>): void {
  const styleOne = util.styleText as Method;
  // Node 20 does not know 'none', and applies a list of styles whether or not the stream has colours.
  function styleText(format: unknown, text: unknown, options?: unknown): unknown {
    lib('internal/validators').validateString(text, 'text');
    return (Array.isArray(format) ? format : [format]).reduceRight(
      (inner: unknown, style) => (style === 'none' ? inner : styleOne(style, inner, options)),
      text,
    );
  }
  Object.assign(util, { getCallSites, getSystemErrorMessage, styleText });
}
