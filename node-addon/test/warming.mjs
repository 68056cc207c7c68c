// Shared by the tests of a fresh site's warm-up.
import assert from 'node:assert/strict';
import { eventually, serve } from './serving.mjs';

/** More than it takes to begin a warm-up, and then to move each instance to its snapshot. */
const BEFORE = 33;
const AFTER = 6;

/**
 * Serves `source` as a fresh site until it has been warmed up. Each path must give the same answer
 * before, meanwhile and afterwards. Gives the warm-up's record, and the answers.
 */
export async function warmed(
  context,
  source,
  paths = ['/'],
  { files, config, prepare, ...options } = {},
) {
  const server = await serve(
    context,
    { 'a/index.js': source, 'a/donky.json': { fresh: true, concurrency: 1, ...config }, ...files },
    { isolation: 'spaces', ...options },
  );
  prepare?.(server.folder);
  const askAll = async () => {
    const answers = [];
    for (const path of paths) {
      const { status, body } = await server.get(`/a${path}`);
      answers.push([status, body]);
    }
    return answers;
  };
  const cold = await askAll();
  const repeat = async (requests) => {
    for (let i = 0; i < requests; i += paths.length) assert.deepEqual(await askAll(), cold);
  };
  await repeat(BEFORE);
  await eventually(() => server.logged('warm-up').length > 0);
  await repeat(AFTER * paths.length);
  return { ...server, record: server.logged('warm-up')[0], answers: cold };
}
