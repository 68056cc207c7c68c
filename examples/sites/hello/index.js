export default {
  /**
   * @param {Request} request
   * @param {{ greeting: string }} env
   */
  fetch(request, env) {
    const name = new URL(request.url).searchParams.get('name') ?? 'world';
    return new Response(`${env.greeting}, ${name}\n`);
  },
};
