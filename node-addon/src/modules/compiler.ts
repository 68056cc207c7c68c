// The clean engine that fills a CodeCache.
import { statSync } from 'node:fs';
import { Engine, type EngineOptions } from '../channel/engine';
import { planOf } from '../channel/plan';
import { Scheduler } from '../channel/scheduler';
import { Host } from '../tenant/host';
import { Request } from '../protocol/schema';
import { encode } from '../values/encode';
import type { Compiler } from './code-cache';
import { ModuleServer } from './server';
import type { Unit } from './source';

const TERMS = { timeoutMs: 60_000 };

// eslint-disable-next-line @typescript-eslint/no-require-imports -- it lies outside the sources
const version = (): string => (require('../../package.json') as { version: string }).version;

export function compilerFor(options: EngineOptions): Compiler {
  const { path, memoryLimit } = options;
  const { codeKey, argument } = planOf(options);
  return {
    // V8 checks its own version and flags too, and those depend on the last three.
    kind: [version(), statSync(path).size, memoryLimit, codeKey, argument].join(),
    open() {
      const engine = new Engine({ ...options, cpuBudgetMs: Infinity });
      const host = new Host({ console: false }, new ModuleServer(undefined, (unit) => unit), 0);
      const scheduler = new Scheduler(engine, host, memoryLimit);
      const compile = (unit: Unit): Promise<unknown> => {
        // The name may be private to one tenant.
        const message = encode('compileForCache', [{ ...unit, name: '' }]);
        return scheduler.run({ request: Request.load, argument: 0, message }, TERMS);
      };
      let ready = false;
      return {
        async compile(unit) {
          if (ready) {
            engine.reset();
          } else {
            await compile({ name: '', source: '', format: 'script', typescript: true });
            scheduler.checkpoint();
            ready = true;
          }
          return compile(unit);
        },
        close: () => {
          scheduler.dispose();
        },
      };
    },
  };
}
