// The flags that describe the one tenant of `donky run` or `donky repl`.
import type { parseArgs } from 'node:util';
import { check } from '../base/check';
import { ORIGIN } from '../http/options';
import { TENANT_RULES, type TenantOptions } from '../tenant/options';
import { TEXT_FLAG, optionsOf } from './flags';

export const TENANT_USAGE = `  --isolation NAME     auto, keys, pages, riscv or spaces (default: DONKY_ISOLATION, or auto)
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
  --no-node-compat     leave out Buffer, process and Node's modules`;

export const TENANT_FLAGS = {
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
} as const;

type Values = ReturnType<typeof parseArgs<{ options: typeof TENANT_FLAGS }>>['values'];

/** What the flags say that is not simply an option of the tenant. */
export interface ProgramSettings {
  root: string | undefined;
  cache: string | undefined;
  /** For the program's `process`. Undefined without `nodeCompat`. */
  env: Record<string, string | undefined> | undefined;
  args: string[];
}

function variableOf(flag: string): [name: string, value: string | undefined] {
  const [, name, value] = /^([^=]+)(?:=(.*))?$/s.exec(flag) ?? [];
  if (name === undefined) throw new Error(`--env must be NAME or NAME=VALUE, not '${flag}'`);
  return [name, value ?? process.env[name]];
}

/** `args` are the program's own. What it throws is a mistake in usage. */
export function readTenantFlags(values: Values, args: string[]): [TenantOptions, ProgramSettings] {
  const bare = values['no-node-compat'];
  if (bare && (values.env ?? args[0]) !== undefined) {
    throw new Error('--no-node-compat leaves no `process` to take --env or arguments');
  }
  const env = bare ? undefined : Object.fromEntries((values.env ?? []).map(variableOf));
  const { root, 'cache-dir': cache, 'allow-origin': allowedOrigins, ...limits } = values;
  for (const origin of allowedOrigins ?? []) check('--allow-origin', origin, ORIGIN);
  const fetch = allowedOrigins && { allowedOrigins };
  return [
    { ...optionsOf(limits, TENANT_RULES), fetch },
    { root, cache, env, args },
  ];
}
