// Node's built-in modules. Most are Node's own, from its lib/, which build/node/library.mjs embeds.
// That code is not sealed, so it gets no native: only `primordials`, and the functions in node/.
import { BINDINGS } from './node/bindings';
import { wordsOf } from './node/lib';
import { primordials } from './node/primordials';
import { SUBSTITUTES } from './node/substitutes';

const PUBLIC =
  wordsOf(`assert assert/strict async_hooks buffer console constants diagnostics_channel
  events os path path/posix path/win32 perf_hooks process punycode querystring readline
  readline/promises stream stream/consumers stream/promises stream/web string_decoder sys timers
  timers/promises url util util/types zlib _stream_duplex _stream_passthrough _stream_readable
  _stream_transform _stream_writable`);

/** Those to which later versions of Node have added. */
const EXTENDED = wordsOf('assert stream/consumers url util');

const modules = new Map<string, { exports: unknown }>();

/**
 * What the outermost `require` has loaded so far. If that is stopped or throws, all of it is
 * forgotten, since one module may hold another's unfinished exports.
 */
let unfinished: { ids: string[]; stops: number } | undefined;

function forgetUnfinished(): void {
  for (const id of unfinished?.ids ?? []) modules.delete(id);
  unfinished = undefined;
}

function load(id: string, run: (module: { exports: unknown }) => void): unknown {
  if (unfinished && unfinished.stops !== engine.stopCount()) forgetUnfinished();
  const known = modules.get(id);
  if (known) return known.exports;
  const outermost = !unfinished;
  unfinished ??= { ids: [], stops: engine.stopCount() };
  unfinished.ids.push(id);
  const module = { exports: {} };
  modules.set(id, module);
  try {
    run(module);
  } catch (error) {
    modules.delete(id);
    if (outermost) forgetUnfinished();
    throw error;
  }
  if (outermost) unfinished = undefined;
  return module.exports;
}

function internalBinding(name: string): unknown {
  return load(`binding ${name}`, (module) => {
    const make = BINDINGS[name];
    if (!make) throw new Error(`Donky does not have Node's binding '${name}'`);
    module.exports = make();
  });
}

/** Any module of Node's lib/, or what stands for it. */
export function internal(id: string): unknown {
  return load(id, (module) => {
    const substitute = SUBSTITUTES[id];
    if (substitute) {
      module.exports = substitute();
      return;
    }
    const run = engine.compileNodeModule(id);
    if (!run) throw new Error(`Donky does not have Node's module '${id}'`);
    const process = engine.use('node-process', 'process');
    run(module.exports, internal, module, process, internalBinding, primordials);
    if (EXTENDED.includes(id)) engine.use('node-extras', 'extend')(id, module.exports as never);
  });
}

/** A public module, by its name without `node:`. Undefined if there is none. */
export function builtin(id: string): unknown {
  if (PUBLIC.includes(id)) return internal(id);
  if (id === 'module') return engine.use('modules', 'moduleApi')();
  if (id !== 'crypto' && !engine.use('node-io', 'hasModule')(id)) return undefined;
  return load(`public ${id}`, (module) => {
    module.exports =
      id === 'crypto'
        ? engine.use('node-crypto', 'makeModule')(internal)
        : engine.use('node-io', 'makeModule')(id);
  });
}
