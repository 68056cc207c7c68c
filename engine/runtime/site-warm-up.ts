// Runs, in the base image for the sites of `donky serve`, what each of them will. The rules of
// node-warm-up.ts hold here too, and there is no host to call.
import { SAMPLE_ENTRY, SAMPLE_REQUESTS, SITE_PROCESS } from '../../protocol/sample-site';

/** engine/preload.cc passes these through the codec, so that they have the shapes that the host's will. */
export const settings = SITE_PROCESS;
export const entry = SAMPLE_ENTRY;

export async function serveSample(unit: typeof entry): Promise<void> {
  await engine.use('modules', 'serve')(['./index.js', unit], {}, false, []);
  for (const request of SAMPLE_REQUESTS) await engine.use('modules', 'respond')(1, ...request);
  engine.use('modules', 'forgetModules')();
}
