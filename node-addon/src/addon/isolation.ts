// The backends, and the choice among them.
import { DonkyError } from '../base/errors';
import { NATIVE_DIRECTORY, binding, orThrow } from './binding';

export const ISOLATIONS = ['keys', 'pages', 'riscv', 'spaces'] as const;
export type Isolation = (typeof ISOLATIONS)[number];

const IS_RISCV = process.arch === 'riscv64';

/** `auto` is the one backend for this CPU that contains arbitrary code. */
export function chosenIsolation(wanted: Isolation | 'auto'): Isolation {
  if (wanted !== 'auto') return wanted;
  return IS_RISCV ? 'riscv' : 'spaces';
}

/** As chosenIsolation(), but throws if the machine cannot run it. */
export function resolveIsolation(wanted: Isolation | 'auto'): Isolation {
  const isolation = chosenIsolation(wanted);
  const context = `Isolation '${isolation}' is not available`;
  const addon = binding();
  if ((isolation === 'riscv') !== IS_RISCV) {
    const cpu = IS_RISCV ? 'x86-64' : 'a RISC-V CPU with the Donky extension';
    throw new DonkyError(
      'ERR_DONKY_UNSUPPORTED',
      `${context}: it needs ${cpu}, and this is ${process.arch}`,
    );
  }
  orThrow(addon.check(isolation, NATIVE_DIRECTORY), context);
  return isolation;
}

/** In the host's own process, a saved domain fits only the addresses that it was saved from. */
export const canClone = (isolation: Isolation): boolean => isolation === 'spaces';

/** Whether the backend can keep code unwritable with a protection key, on this machine. */
export function hasCodeKey(isolation: Isolation): boolean {
  const answer = binding().hasCodeKey(isolation, NATIVE_DIRECTORY);
  return orThrow(answer, `Isolation '${isolation}' is not available`);
}
