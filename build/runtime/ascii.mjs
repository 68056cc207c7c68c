/**
 * The engine embeds JavaScript as one-byte text, so every other character becomes an escape.
 * @param {string} code
 */
export function toAscii(code) {
  return code.replace(
    /[\x80-\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
