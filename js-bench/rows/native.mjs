// The C library alone. js-bench/native/ does the timing.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { geometricMean } from '../statistics.mjs';

const PROGRAM = fileURLToPath(new URL('../../out/donky-bench', import.meta.url));
const CIPHERS = ['AES-CBC', 'AES-GCM', 'ChaCha20', 'Poly1305', 'SHA-256', 'SHA-512'];

/**
 * @param {import('../harness.mjs').Setting} setting
 * @returns {import('../harness.mjs').Row[]}
 */
export function nativeRows({ backends, quick }) {
  /** @type {(where: string, entry: number) => number} */
  const nanoseconds = (where, entry) =>
    Number(execFileSync(PROGRAM, [where, String(entry), quick ? '10' : '60']));
  /** @type {(names: string[], sample: (name: string) => import('../harness.mjs').Sample) => import('../harness.mjs').Row['contestants']} */
  const contestants = (names, sample) =>
    Object.fromEntries(names.map((name) => [name, () => ({ sample: () => sample(name) })]));
  const others = ['null system call', 'process switch'];
  return [
    {
      name: 'Native dcall',
      unit: 'ns',
      baselines: others,
      contestants: contestants([...backends, ...others], (name) => ({
        value: nanoseconds(name, 0),
      })),
    },
    {
      name: 'Mbed TLS on 1 KiB blocks',
      unit: 'ns',
      baselines: ['unprotected'],
      contestants: contestants([...backends, 'unprotected'], (name) => {
        const parts = Object.fromEntries(
          CIPHERS.map((each, i) => [each, nanoseconds(name, i + 1)]),
        );
        return { value: geometricMean(Object.values(parts)), parts };
      }),
    },
  ];
}
