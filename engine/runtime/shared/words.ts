/** For a long list of names, written as text over several lines. */
export const wordsOf = (text: string): string[] =>
  text.replaceAll('\n', ' ').split(' ').filter(Boolean);
