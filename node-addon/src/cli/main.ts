#!/usr/bin/env node
// The `donky` command.
import { parseArgs } from 'node:util';
import { diagnose, formatReport } from './doctor';
import { describeFailure } from './output';
import { repl } from './repl';
import { RUN_USAGE, parseRun } from './run-flags';
import { serve } from './serve/command';
import { SERVE_USAGE, readServeFlags } from './serve/flags';
import { TENANT_FLAGS, readTenantFlags } from './tenant-flags';

const USAGE = `Usage: donky run [options] FILE [-- ARGS]  Run JavaScript or TypeScript in a tenant
       donky repl [options]                Try them line by line, with the options of run
       donky serve [options] DIR           Serve each subfolder over HTTP, as a tenant
       donky doctor [--json]               Say what this machine can enforce, and why
       donky --version

${RUN_USAGE}

${SERVE_USAGE}`;

/** Parses the command line, and returns the work to do. What it throws is a mistake in usage. */
function parse([command, ...args]: string[]): () => number | Promise<number> {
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
      const text = json ? JSON.stringify(report, null, 2) : formatReport(report);
      return print(text, report.default ? 0 : 1);
    };
  }
  if (command === 'serve') {
    const settings = readServeFlags(args);
    return () => serve(settings);
  }
  if (command === 'repl') {
    const { values } = parseArgs({ args, options: TENANT_FLAGS });
    const [options, settings] = readTenantFlags(values, []);
    return () => repl(options, settings);
  }
  if (command === 'run') return parseRun(args);
  throw new Error(command === undefined ? 'No command was given' : `Unknown command '${command}'`);
}

async function main(): Promise<number> {
  let work: ReturnType<typeof parse> | undefined;
  try {
    work = parse(process.argv.slice(2));
    return await work();
  } catch (error) {
    const hint = work ? '' : " (see 'donky --help')";
    console.error(describeFailure(error) + hint);
    return work ? 1 : 2;
  }
}

// Node exits by itself if the script awaits what nothing can settle, and has no time limit.
process.exitCode = 13;
void main().then((status) => (process.exitCode = status));
