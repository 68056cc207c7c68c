// The loader's errors have Node's codes, which packages test for.

export { withCode } from '../shared/node-error';

export function isNotFound(error: unknown): error is Error {
  return error instanceof Error && (error as { code?: unknown }).code === 'ERR_MODULE_NOT_FOUND';
}
