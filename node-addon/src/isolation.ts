// The backends, and the choice among them.
import { NATIVE_DIRECTORY, binding, errorOf } from './binding';

export const ISOLATIONS = ['keys', 'pages', 'spaces'] as const;
export type Isolation = (typeof ISOLATIONS)[number];

/**
 * `auto` is `keys` where the machine has them and otherwise `spaces`, and never `pages`. Throws if
 * the machine cannot enforce the result.
 */
export function resolveIsolation(wanted: Isolation | 'auto'): Isolation {
  if (wanted === 'auto') {
    return binding().check('keys', NATIVE_DIRECTORY) ? resolveIsolation('spaces') : 'keys';
  }
  const failure = binding().check(wanted, NATIVE_DIRECTORY);
  if (failure) throw errorOf(failure, `Isolation '${wanted}' is not available`);
  return wanted;
}
