// What users can set on a Domain, with its checks.
import type { Domain } from './domain';
import type { Filter } from './filter';
import type { Isolation } from '../addon/isolation';
import { CALL_RULES, type Rule, TENANT_RULES } from '../tenant/options';
import type { Word, Words } from './words';

/** Serves `donky_call_host()`. If it throws, the domain ends and `callSync` throws the same. */
// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- it need not return anything
export type HostEntry = (args: Words, domain: Domain) => Word | readonly Word[] | void;

export interface DomainOptions {
  /** By default the environment variable DONKY_ISOLATION, or else `auto`. */
  isolation?: Isolation | 'auto' | undefined;
  /** For all that the domain can write, but the host's buffers. 1 to 65536; 128 by default. */
  memoryMb?: number | undefined;
  /** For each call; 5000 by default. `Infinity` is none. A domain that overruns it is ended. */
  timeoutMs?: number | undefined;
  /** How many threads it may start; none by default. */
  maxThreads?: number | undefined;
  /** How many domains, keys and regions it may create; none by default. */
  maxObjects?: number | undefined;
  /** What the domain can call during `callSync`, by entry number. */
  host?: Record<number, HostEntry> | undefined;
  /** Which files it may use; none by default. */
  filter?: Filter | null | undefined;
}

export function wholeNumber(least: number, most: number): Rule {
  return {
    type: 'number',
    expected: `a whole number from ${String(least)} to ${String(most)}`,
    holds: (value: number) => Number.isInteger(value) && value >= least && value <= most,
  };
}

export const ENTRY = wholeNumber(0, 2 ** 32 - 2);

export const DOMAIN_RULES: Record<keyof DomainOptions, Rule> = {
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
};
