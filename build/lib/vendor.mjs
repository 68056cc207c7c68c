// The npm packages that ship inside Donky, which has no dependencies of its own.
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './deps.mjs';

/**
 * Bundles the host's libraries into `dist`, and returns the files that went into them.
 * @param {string} dist
 */
export async function bundleLibraries(dist) {
  // It is not installed until the set-up has run.
  const { buildSync } = await import('esbuild');
  const { metafile } = buildSync({
    entryPoints: {
      // Not its index, which would bring graceful-fs, and that patches the host's `fs`.
      'enhanced-resolve': 'enhanced-resolve/lib/ResolverFactory.js',
      'prom-client': 'prom-client',
    },
    outdir: join(dist, 'vendor'),
    absWorkingDir: ROOT,
    bundle: true,
    platform: 'node',
    metafile: true,
  });
  return Object.keys(metafile.inputs);
}

/**
 * The files that went into the tenant's runtime.
 * @param {string} out
 */
export function runtimeInputs(out) {
  const folder = join(out, 'gen/engine');
  return readdirSync(folder)
    .filter((name) => name.endsWith('.js.d'))
    .flatMap((name) => readFileSync(join(folder, name), 'utf8').split(/\s+/));
}

/**
 * Pairs of a licence's file and its package's name.
 * @param {string[]} inputs
 */
export function licencesOfPackages(inputs) {
  const names = inputs.flatMap(
    (path) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
  );
  return [...new Set(names)].map((name) => {
    const folder = join(ROOT, 'node_modules', name);
    const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
    if (file === undefined) throw new Error(`the package ${name} has no licence file`);
    return [join(folder, file), name];
  });
}
