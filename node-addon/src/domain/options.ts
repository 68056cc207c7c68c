// The checks of what users can set on a Domain.
import { type Rule, wholeNumber } from '../base/check';
import { CALL_RULES, TENANT_RULES } from '../tenant/options';

export const ENTRY = wholeNumber(0, 2 ** 32 - 2);

export const DOMAIN_RULES = {
  isolation: TENANT_RULES.isolation,
  memoryMb: wholeNumber(1, 65536),
  timeoutMs: CALL_RULES.timeoutMs,
  maxThreads: wholeNumber(0, 1024),
  maxObjects: wholeNumber(0, 2 ** 20),
  host: {
    type: 'object',
    expected: 'an object of entry numbers and functions',
    holds: (host: object) =>
      Object.entries(host).every(
        ([entry, serve]) => /^\d{1,10}$/.test(entry) && typeof serve === 'function',
      ),
  },
  filter: {
    type: ['object', 'function', 'not a record'],
    expected: 'an object, an array or a function',
  },
} satisfies Record<string, Rule>;
