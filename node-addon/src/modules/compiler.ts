// The clean engine that fills a CodeCache: a tenant that only compiles, and is reset for each source.
import { statSync } from 'node:fs';
import { type EngineOptions, configOf } from '../channel/config';
import type { Compiler } from './code-cache';
import { type ModuleResolver, type ModuleSource, inPieces } from './source';

/** What it needs of a Tenant. `run` calls an export of engine/runtime/modules.ts. */
export interface Worker {
  run(name: string, args: unknown[], timeoutMs: number): Promise<unknown>;
  checkpoint(): Promise<void>;
  reset(): Promise<void>;
  dispose(): void;
}

/** The options that a worker shares with the tenants that it compiles for. */
type Kind = Pick<
  EngineOptions,
  'path' | 'isolation' | 'memoryLimit' | 'protectCode' | 'backgroundThreads'
>;

/** Makes a tenant that has no code cache. */
export type StartWorker = (kind: Kind, modules: ModuleResolver) => Promise<Worker>;

const TIMEOUT_MS = 60_000;

// eslint-disable-next-line @typescript-eslint/no-require-imports -- it lies outside the sources
const version = (): string => (require('../../package.json') as { version: string }).version;

/** It outlives the tenant that `options` are from, and so holds nothing else of that. */
export function compilerFor(options: EngineOptions, start: StartWorker): Compiler {
  const { path, isolation, memoryLimit, protectCode, backgroundThreads } = options;
  const like = { path, isolation, memoryLimit, protectCode, backgroundThreads };
  const { codeKey, argument } = configOf({ ...options, forNode: false });
  return {
    // V8 checks its own version and flags too, and those depend on the last three.
    kind: [version(), process.arch, statSync(path).size, memoryLimit, codeKey, argument].join(),
    open() {
      let worker: Worker | undefined;
      let source: ModuleSource | string = '';
      return {
        async compile({ format, typescript }, { pieces, length }) {
          if (worker) {
            await worker.reset();
          } else {
            worker = await start(like, { load: () => source });
            await worker.run('compileForCache', ['script', true], TIMEOUT_MS);
            await worker.checkpoint();
          }
          source = inPieces(() => pieces, length, 'module');
          return worker.run('compileForCache', [format, typescript], TIMEOUT_MS);
        },
        close: () => worker?.dispose(),
      };
    },
  };
}
