// `startCpuProfiler` and `stopCpuProfiler`. Each title is a session of the inspector's.
import type { Debuggee } from '../inspector/debuggee';
import { idOf } from '../inspector/requests';
import { Session } from '../inspector/session';

const STOP = 3;
/** Parsing blocks the event loop. An hour's samples take less. */
const MAX_PROFILE_LENGTH = 32 * 2 ** 20;

/** By title, the function that stops it and gives the response. */
const running = new WeakMap<Debuggee, Map<string, () => Promise<string>>>();

export function startProfile(debuggee: Debuggee, title: string): void {
  const profiles = running.get(debuggee) ?? new Map<string, () => Promise<string>>();
  running.set(debuggee, profiles);
  if (profiles.has(title)) return;
  let finish: (response: string) => void;
  const finished = new Promise<string>((resolve) => (finish = resolve));
  const close = (): void => {
    debuggee.endListeners.delete(close);
    session.close();
    finish('{"error":{"message":"Isolate is disposed"}}');
  };
  const session = new Session({
    send(text, done) {
      done();
      if (idOf(text) === STOP) finish(text);
    },
    close,
  });
  const ask = (id: number, method: string): void => {
    session.dispatch(JSON.stringify({ id, method }));
  };
  debuggee.endListeners.add(close);
  session.moveTo(debuggee);
  ask(1, 'Profiler.enable');
  ask(2, 'Profiler.start');
  profiles.set(title, () => {
    ask(STOP, 'Profiler.stop');
    return finished.finally(close);
  });
}

/** All of an isolate's samples are in one profile, whichever thread ran it. */
export async function stopProfile(debuggee: Debuggee, title: string): Promise<object[]> {
  const stop = running.get(debuggee)?.get(title);
  if (!stop) return [];
  running.get(debuggee)?.delete(title);
  const text = await stop();
  if (text.length > MAX_PROFILE_LENGTH) throw new RangeError('The profile is too large');
  const { result, error } = JSON.parse(text) as {
    result?: { profile: { nodes: { callFrame: { scriptId: unknown } }[] } };
    error?: { message: string };
  };
  if (!result) throw new Error(error?.message);
  for (const { callFrame } of result.profile.nodes) callFrame.scriptId = Number(callFrame.scriptId);
  return [{ threadId: 0, profile: result.profile }];
}
