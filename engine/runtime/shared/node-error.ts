// What Node adds to the errors of its loader and of some web APIs, and scripts test for.

/** It defines the fields, so that no setter of a script's runs. */
export function withCode(error: Error, code: string, others: Record<string, string> = {}): Error {
  for (const [key, value] of Object.entries({ code, ...others })) {
    Object.defineProperty(error, key, {
      value,
      writable: true,
      enumerable: true,
      configurable: true,
    });
  }
  return error;
}
