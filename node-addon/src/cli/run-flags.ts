// The command line of `donky run`.
import { parseArgs } from 'node:util';
import { INSPECT_USAGE, takeInspectFlags } from './inspect-flags';
import { run } from './run';
import { TENANT_FLAGS, TENANT_USAGE, readTenantFlags } from './tenant-flags';

export const RUN_USAGE = `Options of run:
${TENANT_USAGE}
${INSPECT_USAGE}`;

/** Returns the work to do. What it throws is a mistake in usage. */
export function parseRun(all: string[]): () => Promise<number> {
  const [inspect, args] = takeInspectFlags(all);
  const { values, positionals, tokens } = parseArgs({
    args,
    tokens: true,
    allowPositionals: true,
    options: TENANT_FLAGS,
  });
  const [file, ...extra] = positionals;
  const end = tokens.find(({ kind }) => kind === 'option-terminator')?.index ?? Infinity;
  const early = tokens.filter(({ kind, index }) => kind === 'positional' && index < end);
  if (file === undefined || early.length > 1) throw new Error('run takes one file');
  const [options, settings] = readTenantFlags(values, extra);
  return () => run(file, options, settings, inspect);
}
