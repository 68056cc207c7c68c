// The errors that a channel makes.
import { DonkyError } from '../base/errors';
import type { Reply } from './wire';

export const LATE = 'ran past its time limit';
export const OVERRAN = 'ran past its limit for one turn';
export const OVERSPENT = 'ran past its CPU limit for one request';
export const SPENT = 'has used up its CPU budget';

export const tenantError = (code: DonkyError['code'], predicate: string): DonkyError =>
  new DonkyError(code, `The tenant ${predicate}`);

export const timeout = (overBudget: boolean): DonkyError =>
  tenantError('ERR_DONKY_TIMEOUT', overBudget ? SPENT : LATE);

export const overrun = (): DonkyError => tenantError('ERR_DONKY_TIMEOUT', OVERRAN);

export const suspended = (): DonkyError => tenantError('ERR_DONKY_BUSY', 'is paused in a debugger');

export const tooDeep = (most: number): DonkyError =>
  new DonkyError('ERR_DONKY_LIMIT', `Calls are nested more than ${String(most)} deep`);

export const slowCopy = (): DonkyError =>
  new DonkyError('ERR_DONKY_TIMEOUT', "Copying a value ran past the call's time limit");

export const stillPending = (): DonkyError =>
  new DonkyError(
    'ERR_DONKY_UNSUPPORTED',
    'The result is a promise that a synchronous call cannot wait for; use an asynchronous one',
  );

/** What the engine says that it has dropped, if anything. With no `cause`, the time limit is it. */
export function lossOf({ argument, promise }: Reply, cause?: DonkyError): DonkyError | undefined {
  if (argument === 0 && promise === 0) return undefined;
  const counts = { timer: argument, 'call to the host': promise };
  const lost = Object.entries(counts)
    .filter(([, count]) => count !== 0)
    .map(([noun, count]) => `${String(count)} ${count === 1 ? noun : noun.replace(/\w+/, '$&s')}`);
  const why = cause?.message ?? "The tenant would have run past a call's time limit";
  const message = `${why}, so unfinished work was dropped: ${lost.join(' and ')}`;
  return new DonkyError(cause?.code ?? 'ERR_DONKY_TIMEOUT', message);
}

/** For `process.exit()`. Its arguments are hostile. */
export function exited(args: unknown): DonkyError {
  const [given] = Array.isArray(args) ? (args as unknown[]) : [];
  const exitCode = typeof given === 'number' ? given | 0 : 0;
  const error = tenantError('ERR_DONKY_EXIT', `called process.exit(${String(exitCode)})`);
  return Object.assign(error, { exitCode });
}
