// The clean engine that fills a CodeCache.
import { statSync } from 'node:fs';
import { Channel } from '../channel/channel';
import { type EngineOptions, configOf } from '../channel/config';
import { Engine } from '../channel/engine';
import { Host } from '../tenant/host';
import { RequestKind } from '../protocol/schema';
import { encode } from '../values/encode';
import type { Compiler } from './code-cache';
import { ModuleServer } from './server';
import type { Unit } from './source';

const TERMS = { timeoutMs: 60_000 };

// eslint-disable-next-line @typescript-eslint/no-require-imports -- it lies outside the sources
const version = (): string => (require('../../package.json') as { version: string }).version;

export function compilerFor(options: EngineOptions): Compiler {
  const { path, memoryLimit } = options;
  const { codeKey, argument } = configOf(options);
  return {
    // V8 checks its own version and flags too, and those depend on the last three.
    kind: [version(), statSync(path).size, memoryLimit, codeKey, argument].join(),
    open() {
      const engine = new Engine({ ...options, cpuBudgetMs: Infinity });
      const host = new Host(
        { console: false },
        new ModuleServer(undefined, (unit) => unit),
        memoryLimit,
      );
      const channel = new Channel(engine, host);
      const compile = (unit: Unit): Promise<unknown> => {
        // The name may be private to one tenant.
        const message = encode('compileForCache', [{ ...unit, name: '' }]);
        return channel.call({ kind: RequestKind.load, argument: 0, message }, TERMS);
      };
      let ready = false;
      return {
        async compile(unit) {
          if (ready) {
            channel.quiesce('reset');
            engine.change('reset');
          } else {
            await compile({ name: '', source: '', format: 'script', typescript: true });
            channel.callSync({ kind: RequestKind.stopWorkers, argument: 0, message: 0 }, TERMS);
            engine.change('checkpoint');
            ready = true;
          }
          return compile(unit);
        },
        close: () => {
          channel.dispose();
        },
      };
    },
  };
}
