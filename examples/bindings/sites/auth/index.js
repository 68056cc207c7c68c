// Gives out tokens, and says whom one stands for.
export default {
  /**
   * @param {Request} request
   * @param {{ KV: ReturnType<typeof import('../../kv.mjs', { with: { 'resolution-mode': 'import' } }).kvNamespace> }} env
   */
  async fetch(request, env) {
    if (request.method === 'POST') {
      const token = crypto.randomUUID();
      await env.KV.put(`Bearer ${token}`, crypto.randomUUID(), { expirationTtl: 86_400 });
      return new Response(token);
    }
    const user = await env.KV.get(request.headers.get('authorization') || 'none');
    return user ? new Response(String(user)) : new Response('Unknown token\n', { status: 401 });
  },
};
