#!/usr/bin/env node
// The `donky` command.
import { parseArgs } from 'node:util';
import { printable } from '../tenant/console';
import { DonkyError } from '../base/errors';
import { check } from '../base/check';
import { ORIGIN } from '../http/options';
import { TENANT_RULES } from '../tenant/options';
import { diagnose, formatReport } from './doctor';
import { TEXT_FLAG, optionsOf } from './flags';
import { run } from './run';
import { SERVE_USAGE, parseServe } from './serve-flags';

const USAGE = `Usage: donky run [options] FILE [-- ARGS]  Run JavaScript or TypeScript in a tenant
       donky serve [options] DIR           Serve each subfolder over HTTP, as a tenant
       donky doctor [--json]               Say what this machine can enforce, and why
       donky --version

Options of run:
  --isolation NAME     auto, keys, pages or spaces (default: DONKY_ISOLATION, or auto)
  --memory-mb N        the memory limit, from 16 to 4096 (default: 128)
  --timeout-ms N       the time limit, or Infinity (default: 5000)
  --cpu-budget-ms N    a limit on CPU time
  --root DIR           let FILE import anything in this folder (default: only what is in
                       FILE's own folder, and in its project's node_modules)
  --cache-dir DIR      keep compiled code there
  --allow-origin URL   let fetch reach this origin, or 'https://*.example.com', or '*'; may be repeated
  --env NAME[=VALUE]   put a variable in process.env, by default with its value here;
                       may be repeated
  --time-zone NAME     such as Europe/Berlin (default: UTC)
  --locale TAG         such as de-DE (default: en-US)
  --no-node-compat     leave out Buffer, process and Node's modules

${SERVE_USAGE}`;

function variableOf(flag: string): [name: string, value: string | undefined] {
  const [, name, value] = /^([^=]+)(?:=(.*))?$/s.exec(flag) ?? [];
  if (name === undefined) throw new Error(`--env must be NAME or NAME=VALUE, not '${flag}'`);
  return [name, value ?? process.env[name]];
}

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
  if (command === 'serve') return parseServe(args);
  if (command === undefined) throw new Error('No command was given');
  if (command !== 'run') throw new Error(`Unknown command '${command}'`);
  const { values, positionals, tokens } = parseArgs({
    args,
    tokens: true,
    allowPositionals: true,
    options: {
      isolation: TEXT_FLAG,
      'memory-mb': TEXT_FLAG,
      'timeout-ms': TEXT_FLAG,
      'cpu-budget-ms': TEXT_FLAG,
      'time-zone': TEXT_FLAG,
      locale: TEXT_FLAG,
      env: { ...TEXT_FLAG, multiple: true },
      'no-node-compat': { type: 'boolean' },
      root: TEXT_FLAG,
      'cache-dir': TEXT_FLAG,
      'allow-origin': { ...TEXT_FLAG, multiple: true },
    },
  });
  const [file, ...extra] = positionals;
  const end = tokens.find(({ kind }) => kind === 'option-terminator')?.index ?? Infinity;
  const early = tokens.filter(({ kind, index }) => kind === 'positional' && index < end);
  if (file === undefined || early.length > 1) throw new Error('run takes one file');
  const bare = values['no-node-compat'];
  if (bare && (values.env ?? extra[0]) !== undefined) {
    throw new Error('--no-node-compat leaves no `process` to take --env or arguments');
  }
  const env = bare ? undefined : Object.fromEntries((values.env ?? []).map(variableOf));
  const { root, 'cache-dir': cache, 'allow-origin': allowedOrigins, ...limits } = values;
  for (const origin of allowedOrigins ?? []) check('--allow-origin', origin, ORIGIN);
  const options = optionsOf(limits, TENANT_RULES);
  const fetch = allowedOrigins && { allowedOrigins };
  return () => run(file, { ...options, fetch }, { root, cache, env, args: extra });
}

async function main(): Promise<number> {
  let work: ReturnType<typeof parse> | undefined;
  try {
    work = parse(process.argv.slice(2));
    return await work();
  } catch (error) {
    const code = error instanceof DonkyError ? ` (${error.code})` : '';
    const hint = work ? '' : " (see 'donky --help')";
    console.error(printable(`donky: ${(error as Error).message}${code}${hint}`));
    return work ? 1 : 2;
  }
}

// Node exits by itself if the script awaits what nothing can settle, and has no time limit.
process.exitCode = 13;
void main().then((status) => (process.exitCode = status));
