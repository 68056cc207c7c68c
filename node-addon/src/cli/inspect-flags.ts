// `--inspect` and `--inspect-brk`, whose value is optional, as in Node.
import { wholeNumber } from '../base/check';
import { valueOf } from './flags';

export const INSPECT_USAGE = `  --inspect[=PORT]     listen for a debugger on 127.0.0.1 (default: 9229)
  --inspect-brk[=PORT] and wait for one, then pause at the first statement
  --no-discovery       do not give the debugger's address to whoever asks that port`;

export interface InspectFlags {
  port: number;
  breakOnStart: boolean;
  discovery: boolean;
}

const FLAG = /^--inspect(-brk)?(?:=(.*))?$/s;

/** Returns the other arguments too. What it throws is a mistake in usage. */
export function takeInspectFlags(args: string[]): [InspectFlags | undefined, string[]] {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  let flags: InspectFlags | undefined;
  const discovery = !args.slice(0, end).includes('--no-discovery');
  const rest = args.filter((arg, index) => {
    const [found, breaks, value] = (index < end && FLAG.exec(arg)) || [];
    if (found === undefined) return index >= end || arg !== '--no-discovery';
    const text = value?.replace(/^(127\.0\.0\.1|localhost):/, '');
    if (text?.includes(':')) throw new Error('A debugger can connect only through 127.0.0.1');
    flags ??= { port: 9229, breakOnStart: false, discovery };
    flags.breakOnStart ||= breaks !== undefined;
    if (text !== undefined)
      flags.port = valueOf('--inspect', text, wholeNumber(0, 65535)) as number;
    return false;
  });
  if (!flags && !discovery) throw new Error('--no-discovery needs --inspect or --inspect-brk');
  return [flags, rest];
}
