// Mbed TLS 2.28, for the example that keeps its key in a vault and for the benchmarks.
import { join } from 'node:path';
import { unpacked } from './apt.mjs';
import { DEBIAN } from './debian.mjs';

/** Returns the folder that has its `include` and `lib`, or '' for the system's own. */
export async function mbedtlsPrefix() {
  return DEBIAN ? join(await unpacked('mbedtls'), 'usr') : '';
}
