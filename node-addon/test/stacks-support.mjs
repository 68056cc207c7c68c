import assert from 'node:assert/strict';

/** The line and column at which `text` starts in `source`, as a stack has them. */
export function at(source, text, lineOffset = 0) {
  const index = source.indexOf(text);
  assert.ok(index >= 0 && index === source.lastIndexOf(text), `'${text}' must occur once`);
  const lines = source.slice(0, index).split('\n');
  return `${lines.length + lineOffset}:${lines.at(-1).length + 1}`;
}

export function framesOf(error) {
  return (error.stack ?? error).split('\n    at ').slice(1);
}

/** The error with which `action` fails, at once or later. */
export async function failureOf(action) {
  try {
    await action();
  } catch (error) {
    return error;
  }
  assert.fail('It did not fail');
}

export async function thrownFrames(action) {
  return framesOf(await failureOf(action));
}

export function withMap(code, map) {
  const text = typeof map === 'string' ? map : JSON.stringify(map);
  const data = Buffer.from(text).toString('base64');
  return `${code}\n//# sourceMappingURL=data:application/json;charset=utf-8;base64,${data}\n`;
}
