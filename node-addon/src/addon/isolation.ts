// The backends, and the choice among them.
import { NATIVE_DIRECTORY, binding, orThrow } from './binding';

export const ISOLATIONS = ['keys', 'pages', 'spaces'] as const;
export type Isolation = (typeof ISOLATIONS)[number];

/** `auto` is `spaces`, which alone contains arbitrary code. Throws if the machine cannot run it. */
export function resolveIsolation(wanted: Isolation | 'auto'): Isolation {
  if (wanted === 'auto') return resolveIsolation('spaces');
  orThrow(binding().check(wanted, NATIVE_DIRECTORY), `Isolation '${wanted}' is not available`);
  return wanted;
}

/** In the host's own process, a saved domain fits only the addresses that it was saved from. */
export const canClone = (isolation: Isolation): boolean => isolation === 'spaces';

/** Whether the backend can keep code unwritable with a protection key, on this machine. */
export function hasCodeKey(isolation: Isolation): boolean {
  const answer = binding().hasCodeKey(isolation, NATIVE_DIRECTORY);
  return orThrow(answer, `Isolation '${isolation}' is not available`);
}
