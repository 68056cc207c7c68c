// `npm run link-order`: rewrites engine/link-order.txt from a trace of the engine at work.
//
// The functions that a tenant runs are spread over 26 MiB, and a new space takes a page fault for
// each 64 KiB of that which it touches, and a page table for each 2 MiB. The list makes the linker
// put together those that run together. Tracing a space takes root.
import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { LLVM } from '../lib/llvm.mjs';
import { OUT, build } from '../lib/project.mjs';
import { capture, main, say } from '../lib/shell.mjs';

const pathOf = (/** @type {string} */ name) => fileURLToPath(new URL(name, import.meta.url));
const IMAGE = join(OUT, 'donky-engine');
const BREAKPOINT = 0xcc;
/** V8's builtins are one section, with an order of its own, and V8 copies parts of them. */
const BUILTINS = 'v8_Default_embedded_blob_code_';

/** @type {(tool: string, ...options: string[]) => string} */
const inspect = (tool, ...options) => capture(join(LLVM, 'bin', tool), [...options, IMAGE]);

/** A name for each function, by its offset in the file. */
function functions() {
  const text = /^ *LOAD +(\S+) +(\S+) .* R E /m.exec(inspect('llvm-readelf', '--segments'));
  const bias = Number(text?.[2]) - Number(text?.[1]);
  const symbols = inspect('llvm-readelf', '--symbols', '--wide');
  /** @type {Map<number, string>} */
  const names = new Map();
  for (const [, address, name = ''] of symbols.matchAll(/: (\w+) +[1-9]\d* FUNC .* (\S+)$/gm)) {
    if (!name.startsWith('Builtins_')) names.set(Number(`0x${address}`) - bias, name);
  }
  return names;
}

/**
 * The offsets that each space has run, in the order of the spaces.
 * @param {Iterable<number>} offsets
 */
function trace(offsets) {
  const copy = join(OUT, 'donky-traced-engine');
  const bytes = readFileSync(IMAGE);
  for (const offset of offsets) bytes[offset] = BREAKPOINT;
  copyFileSync(IMAGE, copy);
  writeFileSync(copy, bytes);
  const command = [IMAGE, copy, process.execPath, pathOf('stages.mjs'), copy];
  const lines = capture(join(OUT, 'donky-tracer'), command);
  rmSync(copy);
  /** @type {Map<string, number[]>} */
  const spaces = new Map();
  for (const [, id = '', offset] of lines.matchAll(/^(\d+) (\d+)$/gm)) {
    if (!spaces.has(id)) spaces.set(id, []);
    spaces.get(id)?.push(Number(offset));
  }
  return [...spaces.values()];
}

await main(async () => {
  await build(true);
  const names = functions();
  // The first space makes the base image.
  const [boot = [], ...stages] = trace(names.keys());
  /** @type {Set<string | undefined>} */
  const seen = new Set();
  const [first = [], ...rest] = [...stages, boot].map((offsets) =>
    offsets.map((offset) => names.get(offset)).filter((name) => !seen.has(name) && seen.add(name)),
  );
  writeFileSync(
    pathOf('../../engine/link-order.txt'),
    ['# From `npm run link-order`.', BUILTINS, ...first, ...rest.flat(), ''].join('\n'),
  );
  say(`the stages add ${[first, ...rest].map(({ length }) => length).join(', ')} functions`);
});
