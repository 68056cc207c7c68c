// The message of a DataCloneError, which is the same whichever side refuses a value.

/**
 * A step from a value to one inside it: a key or an index, or a position among the members of a Set
 * or among the keys and values of a Map, in turn. For a Map's value, `key` is its key.
 */
export type Step = string | number | [position: number, inMap: boolean, key: unknown];

const MAX_TEXT = 48;
const STEPS_AT_EACH_END = 8;

const cut = (text: string, max: number): string =>
  text.length > max ? `${text.slice(0, max)}...` : text;

/** A key may be hostile, so it is short, and has nothing that a terminal or a log would obey. */
function quote(text: string): string {
  return JSON.stringify(cut(text, MAX_TEXT)).replace(
    /[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
    (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function textOf(step: Step): string {
  if (typeof step === 'number') return `[${String(step)}]`;
  if (typeof step === 'string') {
    if (step.length > MAX_TEXT) return `[${quote(step)}]`;
    if (/^[A-Za-z_$][\w$]*$/.test(step)) return `.${step}`;
    return `[${/^(?:0|[1-9]\d*)$/.test(step) ? step : quote(step)}]`;
  }
  const [position, inMap, key] = step;
  if (!inMap) return `.values()[${String(position)}]`;
  if (position % 2 === 0) return `.keys()[${String(position / 2)}]`;
  if (typeof key === 'string') return `.get(${quote(key)})`;
  if (typeof key === 'number') return `.get(${String(key)})`;
  return `.values()[${String((position - 1) / 2)}]`;
}

function pathOf(root: string, steps: Step[]): string {
  const join = (some: Step[]): string => some.map(textOf).join('');
  if (steps.length <= 2 * STEPS_AT_EACH_END) return root + join(steps);
  return `${root}${join(steps.slice(0, STEPS_AT_EACH_END))} ... ${join(steps.slice(-STEPS_AT_EACH_END))}`;
}

function substituteFor(className: string): string {
  if (className === 'URL') return 'its href';
  if (className === 'URLSearchParams') return 'its toString()';
  if (className === 'Headers' || className === 'FormData') return 'an array of its entries';
  if (className === 'Blob' || className === 'File') return 'the result of its arrayBuffer()';
  if (className === 'Request' || className === 'Response') return 'its fields and its text()';
  if (className === 'CryptoKey' || className === 'KeyObject') return 'the exported key';
  if (/Iterator|Generator/.test(className)) return 'an array of its items';
  return 'the data that it holds';
}

/** For an object whose contents are not properties, so that a copy would be empty. */
export function hiddenState(className: string): string {
  const name = cut(className, MAX_TEXT);
  return `#<${name}> could not be cloned. Use ${substituteFor(className)} instead.`;
}

/** `reason` is one or more sentences. `root` names the whole value. */
export function withPath(reason: string, root: string, steps: Step[], hint = ''): string {
  const text =
    (reason.length > 300 ? `${reason.slice(0, 200)}...${reason.slice(-40)}` : reason) + hint;
  return steps.length === 0 ? text : `${text} It is at ${pathOf(root, steps)}`;
}
