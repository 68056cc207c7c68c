// `eval` with `repl: true`. engine/runtime/repl.ts is the other side.
import type { Request } from '../channel/call';
import { unitOf } from '../modules/source';
import { RequestKind } from '../protocol/schema';
import { encode } from '../values/encode';
import type { EvalOptions } from './options';

export function replRequest(source: string, options: EvalOptions): Request {
  const { filename = '<repl>', lineOffset, discardResult = false } = options;
  const unit = { ...unitOf(filename, source, 'script'), lineOffset };
  const message = encode('repl', ['evaluate', unit]);
  return { kind: RequestKind.load, argument: Number(discardResult), message };
}
