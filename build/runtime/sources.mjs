// Finds the parts of the tenant's runtime. docs/runtime.md describes them.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../lib/deps.mjs';

/** The file that each part starts from, by its path from engine/. */
export function partSources() {
  const found = ['runtime', 'runtime/private'].flatMap((folder) =>
    readdirSync(join(ROOT, 'engine', folder))
      .filter((name) => /(?<!\.d)\.ts$/.test(name))
      .map((name) => `${folder}/${name}`),
  );
  return [...found.sort(), 'runtime/bootstrap/operations.ts'];
}
