// A real client of the DevTools protocol, for the inspector's tests.
import assert from 'node:assert/strict';
import CDP from 'chrome-remote-interface';
import { EMULATED } from './support.mjs';

/** A limit that a test waits out in a pause, and that a short script must not reach. */
export const LIMIT_MS = EMULATED ? 15_000 : 1000;

/** Connects to an address that a test's own server has given. `scripts` has the URLs by ID. */
export async function connect(context, url) {
  const { hostname: host, port } = new URL(url);
  const client = await CDP({ host, port: Number(port), target: url });
  context.after(() => client.close());
  const scripts = new Map();
  client.Debugger.scriptParsed(({ scriptId, url }) => scripts.set(scriptId, url));
  await Promise.all([client.Runtime.enable(), client.Debugger.enable()]);
  /** Gives the pause that `action` leads to, and where that is. */
  const pausedBy = async (action) => {
    const [pause] = await Promise.all([client.Debugger.paused(), void action()]);
    const { location, callFrameId } = pause.callFrames[0];
    return {
      ...pause,
      at: `${scripts.get(location.scriptId)}:${location.lineNumber + 1}`,
      evaluate: async (expression) =>
        valueOf(await client.Debugger.evaluateOnCallFrame({ callFrameId, expression })),
    };
  };
  const evaluate = async (expression, options) =>
    valueOf(await client.Runtime.evaluate({ expression, ...options }));
  return Object.assign(client, { scripts, pausedBy, evaluate });
}

function valueOf({ result, exceptionDetails }) {
  assert.equal(exceptionDetails?.exception.description, undefined);
  return result.value;
}

export async function attach(context, tenant, options) {
  const inspector = await tenant.inspect(options);
  context.after(() => inspector.close());
  return Object.assign(await connect(context, inspector.url), { inspector });
}

/** Runs `start` until the tenant pauses. `result` is the promise that `start` gave. */
export async function pauseIn(client, start) {
  let result;
  const pause = await client.pausedBy(() => (result = start()).catch(() => undefined));
  return { ...pause, result };
}
