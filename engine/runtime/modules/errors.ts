// The loader's errors have Node's codes, which packages test for.

export function withCode<E extends Error>(error: E, code: string): E {
  return Object.assign(error, { code });
}

export function isNotFound(error: unknown): error is Error {
  return error instanceof Error && (error as { code?: unknown }).code === 'ERR_MODULE_NOT_FOUND';
}
