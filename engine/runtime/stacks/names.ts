// Where a source map may have the name that a function had before it was minified.

/** A position in the script, and its line and column. */
export type Place = [position: number, line: number, column: number];
type NameAt = (line: number, column: number, exact: boolean) => string | undefined;

const NEARBY = 200;
const CLASS_REACH = 2000;
const DECLARED = /^(?:async\s+)?(?:(?:function|class|get|set)\b)?[ *]*([\w$]+)/;
const ASSIGNED = /([\w$]+) *[=:] *$/;
const CALLED = /^(new +)?([\w$]+)/;
const BARE_PARAMETER = /^[\w$]+\s*=>/;

/**
 * Node takes the name at the function's start, and else the one at its call. Those may be of a
 * parameter, so the place where the text declares the function is tried first.
 */
export function originalName(
  source: string,
  name: string,
  [start, line, column]: Place,
  [call, callLine, callColumn]: Place,
  nameAt: NameAt,
): string | undefined {
  if (start < 0) return undefined;
  const head = source.slice(start, start + NEARBY);
  const [declaration = '', declared] = DECLARED.exec(head) ?? [];
  const [assignment = '', assigned] =
    ASSIGNED.exec(source.slice(Math.max(start - NEARBY, 0), start)) ?? [];
  const isArrow = BARE_PARAMETER.test(head);
  let found;
  if (declared === name && !isArrow) {
    found = nameAt(line, column + declaration.length - name.length, true);
  } else if (assigned === name) {
    found = nameAt(line, column - assignment.length, true);
  } else if (declared === 'constructor') {
    const before = source.slice(Math.max(start - column, start - CLASS_REACH), start);
    const [own, other] = [before.lastIndexOf(`class ${name}`), before.lastIndexOf(`${name}=class`)];
    const at = own > other ? own + 'class '.length : other;
    if (at >= 0) found = nameAt(line, column - before.length + at, true);
  }
  if (!isArrow) found ??= nameAt(line, column, false);
  if (found !== undefined || call < 0) return found;
  const [, keyword = '', called] = CALLED.exec(source.slice(call, call + NEARBY)) ?? [];
  return called === name ? nameAt(callLine, callColumn + keyword.length, false) : undefined;
}
