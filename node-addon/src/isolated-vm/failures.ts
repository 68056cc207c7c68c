// Donky's own failures in isolated-vm's words, which programs look for. None is a RangeError.
import type { DonkyError } from '../base/errors';
import { placeOf } from '../channel/place';
import type { ErrorText } from '../protocol/isolated-vm/transferable';

const failure = (message: string, code: DonkyError['code']): ErrorText => ({
  name: 'Error',
  message,
  code,
});

export const DISPOSED = failure('Isolate is disposed', 'ERR_DONKY_DISPOSED');
export const INTERRUPTED = failure('Isolate was disposed during execution', 'ERR_DONKY_DISPOSED');
export const FULL = failure(`${INTERRUPTED.message} due to memory limit`, 'ERR_DONKY_MEMORY_LIMIT');
export const TIMED_OUT = failure('Script execution timed out.', 'ERR_DONKY_TIMEOUT');

export function failureOf(error: DonkyError, alive: boolean): ErrorText {
  const { code } = error;
  const known = [INTERRUPTED, FULL, TIMED_OUT].find((each) => each.code === code);
  const message =
    known?.message ?? (alive ? error.message : `${INTERRUPTED.message}: ${error.message}`);
  const place = placeOf(error);
  return {
    ...failure(message, code),
    stack: place && `Error: ${message}${place}`,
    fromGuest: true,
  };
}
