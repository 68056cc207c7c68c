// Runs the careless scripts in cases/, and prints a line of JSON for each. The first line of a case
// has the tenant's options, and the second what is right. DONKY_ISOLATION names the backend.
//
// Usage: case-host.mjs [--patient] [FILE...]
// With --patient, only a case that may time out keeps its time limit.
import { readFileSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { DonkyError, Tenant } from '../../dist/index.js';

const FOLDER = fileURLToPath(new URL('cases', import.meta.url));
const { values, positionals } = parseArgs({
  options: { patient: { type: 'boolean' } },
  allowPositionals: true,
});

const globals = {
  hostSleep: async (ms) => void (await sleep(ms)),
  hostFail: () => Promise.reject(new Error('refused')),
  hostText: async (length) => 'x'.repeat(length),
  hostLog: () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1),
};

const neighbour = new Tenant({ timeoutMs: Infinity });
const files =
  positionals.length > 0 ? positionals : readdirSync(FOLDER).map((f) => join(FOLDER, f));
for (const file of files) {
  const source = readFileSync(file, 'utf8');
  const [{ sync, ...options }, expected] = source
    .split('\n', 2)
    .map((line) => JSON.parse(line.slice(line.indexOf('{'))));
  if (values.patient && !expected.errors?.includes('ERR_DONKY_TIMEOUT'))
    options.timeoutMs = 600_000;
  const tenant = new Tenant({ ...options, globals, onUnhandledRejection() {} });
  const report = { name: basename(file), expected, ticks: 0, sync };
  const ticker = setInterval(() => report.ticks++, 5);
  const start = performance.now();
  try {
    const value = sync ? tenant.evalSync(source) : await tenant.eval(source);
    report.returned = { value: expected.anyValue ? undefined : value };
    report.again = await tenant.eval('1 + 1', { timeoutMs: Infinity });
  } catch (error) {
    const kind = error instanceof DonkyError ? error.code : error.name;
    report.threw = { kind, ...error, message: error.message, cause: error.cause };
    if (kind === 'ERR_DONKY_TIMEOUT') report.lateMs = performance.now() - start - options.timeoutMs;
  }
  report.ms = performance.now() - start;
  clearInterval(ticker);
  report.ended = tenant.disposed;
  report.peakShare = tenant.stats().peakMemoryBytes / tenant.stats().memoryLimitBytes;
  report.neighbour = await neighbour.eval('1 + 1');
  tenant.dispose();
  console.log(
    JSON.stringify(report, (_, value) => (typeof value === 'bigint' ? `${value}` : value)),
  );
}
