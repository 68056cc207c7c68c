#!/usr/bin/env node
// The `donky` command.
import { parseArgs } from 'node:util';
import { printable } from '../console';
import { DonkyError } from '../errors';
import { TENANT_RULES, type TenantOptions, check } from '../options';
import { diagnose, formatReport } from './doctor';
import { run } from './run';

const USAGE = `Usage: donky run [options] FILE   Run a script in a tenant
       donky doctor [--json]      Say what this machine can enforce, and why
       donky --version

Options of run:
  --isolation NAME   auto, keys, pages or spaces (default: DONKY_ISOLATION, or auto)
  --memory-mb N      the memory limit, from 16 to 4096 (default: 128)
  --timeout-ms N     the time limit, or Infinity (default: 5000)`;

const FLAGS = {
  isolation: 'isolation',
  'memory-mb': 'memoryMb',
  'timeout-ms': 'timeoutMs',
} as const;

/** Parses the command line, and returns the work to do. What it throws is a mistake in usage. */
function parse([command, ...args]: string[]): () => number {
  const print = (text: string, status = 0): number => {
    console.log(text);
    return status;
  };
  if (command === 'help' || [command, ...args].some((arg) => arg === '--help' || arg === '-h')) {
    return () => print(USAGE);
  }
  if (command === '--version') {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- it lies outside the sources
    return () => print((require('../../package.json') as { version: string }).version);
  }
  if (command === 'doctor') {
    const { json } = parseArgs({ args, options: { json: { type: 'boolean' } } }).values;
    return () => {
      const report = diagnose();
      return print(
        json ? JSON.stringify(report, null, 2) : formatReport(report),
        report.default ? 0 : 1,
      );
    };
  }
  if (command !== 'run') {
    throw new Error(
      command === undefined ? 'No command was given' : `Unknown command '${command}'`,
    );
  }
  const text = { type: 'string' } as const;
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { isolation: text, 'memory-mb': text, 'timeout-ms': text },
  });
  const [file, ...extra] = positionals;
  if (file === undefined || extra.length > 0) throw new Error('run takes one file');
  const options = Object.entries(values).map(([flag, given]) => {
    const name = FLAGS[flag as keyof typeof FLAGS];
    const value = Number.isNaN(Number(given)) ? given : Number(given);
    check(`--${flag}`, value, TENANT_RULES[name]);
    return [name, value];
  });
  return () => run(file, Object.fromEntries(options) as TenantOptions);
}

function main(): number {
  let work: (() => number) | undefined;
  try {
    work = parse(process.argv.slice(2));
    return work();
  } catch (error) {
    const code = error instanceof DonkyError ? ` (${error.code})` : '';
    const hint = work ? '' : " (see 'donky --help')";
    console.error(printable(`donky: ${(error as Error).message}${code}${hint}`));
    return work ? 1 : 2;
  }
}

process.exitCode = main();
