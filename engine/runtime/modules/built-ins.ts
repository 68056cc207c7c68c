// Which specifiers are Node's built-in modules. The part `node` has the modules themselves.
import { wordsOf } from '../shared/words';
import { type CommonJs, entryOfValue } from './entry';
import { withCode } from './errors';

/** A package's `browser` field may replace these, which throw when they are used. */
const NEED_IO =
  wordsOf(`child_process cluster dgram dns dns/promises domain fs fs/promises http http2
  https inspector inspector/promises net repl tls trace_events v8 vm wasi worker_threads
  _http_agent _http_client _http_common _http_incoming _http_outgoing _http_server _tls_common _tls_wrap`);

/** Those that can be named without `node:`. Node adds no more of them. */
export const BARE_NAMES = wordsOf(`assert assert/strict async_hooks buffer console constants crypto
  diagnostics_channel events module os path path/posix path/win32 perf_hooks process punycode
  querystring readline readline/promises stream stream/consumers stream/promises stream/web
  string_decoder sys timers timers/promises tty url util util/types zlib
  _stream_duplex _stream_passthrough _stream_readable _stream_transform _stream_wrap _stream_writable`).concat(
  NEED_IO,
);

const made = new Map<string, CommonJs>();

export const isBuiltIn = (specifier: string): boolean =>
  specifier.startsWith('node:') || BARE_NAMES.includes(specifier);

export const isReplaceable = (specifier: string): boolean => NEED_IO.includes(specifier);

export function builtIn(specifier: string): CommonJs {
  const id = specifier.replace(/^node:/, '');
  let entry = made.get(id);
  if (entry) return entry;
  const exports =
    id === 'module' ? engine.use('modules', 'moduleApi')() : engine.use('node', 'builtin')(id);
  if (exports === undefined) {
    const error = new Error(`No such built-in module: ${specifier}`);
    throw withCode(error, 'ERR_UNKNOWN_BUILTIN_MODULE');
  }
  made.set(id, (entry = { ...entryOfValue(`node:${id}`, exports), exportsKeys: true }));
  return entry;
}
