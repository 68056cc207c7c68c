// `randomInt` and `randomUUID`. Node's own keep random bytes for later calls, which a clone or a
// reset would repeat.
import { randomBytes } from '../crypto/natives';
import type { Internal } from './binding';

export function uncachedRandom(internal: Internal): object {
  type Check = (value: unknown, name: string) => void;
  type Errors = Record<
    'ERR_INVALID_ARG_TYPE' | 'ERR_OUT_OF_RANGE',
    new (...args: unknown[]) => Error
  >;
  const { validateBoolean, validateFunction, validateObject } = internal(
    'internal/validators',
  ) as Record<`validate${'Boolean' | 'Function' | 'Object'}`, Check>;
  const { codes } = internal('internal/errors') as { codes: Errors };
  const LIMIT = 2 ** 48;
  return {
    randomUUID: (options?: { disableEntropyCache?: unknown }): string => {
      if (options !== undefined) validateObject(options, 'options');
      const { disableEntropyCache = false } = options ?? {};
      validateBoolean(disableEntropyCache, 'options.disableEntropyCache');
      return engine.use('crypto', 'randomUUID')();
    },

    randomInt: (first: unknown, second?: unknown, third?: unknown): number | undefined => {
      const hasMin = second !== undefined && typeof second !== 'function';
      const given = hasMin ? [first, second, third] : [0, first, second];
      const [min, max, callback] = given as [number, number, ((...args: unknown[]) => void)?];
      if (callback !== undefined) validateFunction(callback, 'callback');
      for (const [name, value] of Object.entries({ min, max })) {
        if (Number.isSafeInteger(value)) continue;
        throw new codes.ERR_INVALID_ARG_TYPE(name, 'a safe integer', value);
      }
      const range = max - min;
      if (range <= 0) {
        throw new codes.ERR_OUT_OF_RANGE(
          'max',
          `greater than the value of "min" (${String(min)})`,
          max,
        );
      }
      if (range >= LIMIT) {
        throw new codes.ERR_OUT_OF_RANGE(
          hasMin ? 'max - min' : 'max',
          `<= ${String(LIMIT - 1)}`,
          range,
        );
      }
      let drawn: number;
      do drawn = parseInt(randomBytes(6).toHex(), 16);
      while (drawn >= LIMIT - (LIMIT % range));
      const result = min + (drawn % range);
      if (!callback) return result;
      engine.nextTick(() => {
        callback(undefined, result);
      });
      return undefined;
    },
  };
}
