// `tenant.inspect()`. Nothing in this folder is loaded before its first use.
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { FLAG, type Rule, TEXT, checkOptions, wholeNumber } from '../base/check';
import type { Lifecycle } from '../tenant/lifecycle';
import { CALL_RULES } from '../tenant/options';
import { Debuggee } from './debuggee';
import type { InspectOptions, Inspector, WaitOptions } from './options';
import { InspectorServer } from './server';
import { Target } from './target';

const RULES: Record<keyof InspectOptions, Rule> = {
  port: wholeNumber(0, 65535),
  name: TEXT,
  root: TEXT,
  discovery: FLAG,
};

const WAIT_RULES: Record<keyof WaitOptions, Rule> = {
  breakOnStart: FLAG,
  signal: CALL_RULES.signal,
};

/** With `root`, debuggers that attach from now on get URLs in that folder. */
export function debuggeeOf(lifecycle: Lifecycle, root: string | undefined): Debuggee {
  const { host, settings } = lifecycle;
  host.debuggee ??= new Debuggee(() => lifecycle.channel, host.account, settings.defaults);
  if (root !== undefined) host.debuggee.baseUrl = pathToFileURL(join(resolve(root), '/')).href;
  return host.debuggee;
}

export async function inspect(lifecycle: Lifecycle, options?: InspectOptions): Promise<Inspector> {
  return (await listen(lifecycle, options)).inspector;
}

export async function listen(
  lifecycle: Lifecycle,
  options: InspectOptions = {},
): Promise<{ inspector: Inspector; target: Target }> {
  checkOptions(options, RULES);
  const { port = 0, name = 'tenant', root, discovery = true } = options;
  lifecycle.channel.throwIfEnded();
  const debuggee = debuggeeOf(lifecycle, root);
  const server = await InspectorServer.open(port);
  const target = new Target(name);
  const end = (reason: string): void => {
    if (!server.targets.delete(target)) return;
    debuggee.endListeners.delete(onEnd);
    target.close(reason);
    server.release();
  };
  const onEnd = end.bind(undefined, 'The tenant has ended');
  const close = end.bind(undefined, 'The inspector was closed');
  target.debuggee = debuggee;
  server.targets.set(target, discovery);
  debuggee.endListeners.add(onEnd);
  try {
    lifecycle.channel.throwIfEnded();
  } catch (error) {
    close();
    throw error;
  }
  const inspector: Inspector = {
    url: server.urlOf(target),
    port: server.port,
    async waitForDebugger(options = {}) {
      checkOptions(options, WAIT_RULES);
      await server.holding(target.waitForDebugger(options.breakOnStart ?? false, options.signal));
    },
    close,
    [Symbol.dispose]: close,
  };
  return { inspector, target };
}
