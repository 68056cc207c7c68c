// The backends, and the choice among them.
import { NATIVE_DIRECTORY, binding, translate } from './binding';
import type { DonkyError } from './errors';

export const ISOLATIONS = ['keys', 'pages', 'spaces'] as const;
export type Isolation = (typeof ISOLATIONS)[number];

/** Why this machine cannot enforce `isolation`, or undefined if it can. */
export function obstacleTo(isolation: Isolation): DonkyError | undefined {
  try {
    binding().check(isolation, NATIVE_DIRECTORY);
    return undefined;
  } catch (error) {
    return translate(error, `Isolation '${isolation}' is not available`) as DonkyError;
  }
}

/** `auto` is `keys` where the machine has them and otherwise `spaces`, and never `pages`. */
export function resolveIsolation(wanted: Isolation | 'auto'): Isolation {
  const isolation = wanted === 'auto' ? (obstacleTo('keys') ? 'spaces' : 'keys') : wanted;
  const obstacle = obstacleTo(isolation);
  if (obstacle) throw obstacle;
  return isolation;
}
