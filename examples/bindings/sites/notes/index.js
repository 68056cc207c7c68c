// Keeps each user's notes in its store, and asks the site `auth` who the user is.
export default {
  /**
   * @param {Request} request
   * @param {{ KV: ReturnType<typeof import('../../kv.mjs', { with: { 'resolution-mode': 'import' } }).kvNamespace>, AUTH: { fetch: typeof fetch } }} env
   */
  async fetch(request, env) {
    const answer = await env.AUTH.fetch('https://auth/', { headers: request.headers });
    if (!answer.ok) return answer;
    const user = await answer.text();
    const { pathname } = new URL(request.url);
    if (request.method === 'PUT') {
      await env.KV.put(user + pathname, request.body ?? '');
      return new Response(null, { status: 204 });
    }
    if (pathname === '/') {
      const { keys } = await env.KV.list({ prefix: `${user}/` });
      return Response.json(keys.map(({ name }) => name.slice(user.length)));
    }
    const note = /** @type {ReadableStream | null} */ (await env.KV.get(user + pathname, 'stream'));
    return new Response(note ?? 'No such note\n', { status: note ? 200 : 404 });
  },
};
