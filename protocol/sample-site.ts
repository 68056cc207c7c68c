// A small site, and requests for it. The base image has served them, so that sites share the compiled
// code of that path. So has a spare of the server's, so that a first request finds its pages in place.
import type { Fields, HeadBody } from './http';
import type { SourceUnit } from './modules';

/** The settings of `process` in that image. Most sites need no others. */
export const SITE_PROCESS = { env: { NODE_ENV: 'production' }, argv: [] };

export const SAMPLE_ENTRY: SourceUnit<never> = {
  name: 'donky:sample',
  source: `export default {
    async fetch(request, env) {
      const url = new URL(request.url);
      if (request.method === 'POST') return Response.json(await request.json(), { status: 201 });
      if (url.pathname === '/') return new Response('home');
      if (url.pathname === '/page') {
        return new Response(\`<p>\${url.hostname}\`, { headers: { 'content-type': 'text/html' } });
      }
      return Response.json({ to: url.searchParams.get('name'), agent: request.headers.get('user-agent') });
    },
  };`,
  format: 'detect',
  typescript: false,
  jsx: false,
};

const FIELDS = '\nhost:localhost\nuser-agent:donky\naccept:*/*';

export const SAMPLE_REQUESTS: [method: string, url: string, fields: Fields, body: HeadBody][] = [
  ['GET', 'http://localhost/greet?name=you', FIELDS, null],
  ['GET', 'http://localhost/', FIELDS, null],
  ['GET', 'http://localhost/page', FIELDS, null],
  ['POST', 'http://localhost/', `${FIELDS}\ncontent-type:application/json`, '{"id":1}'],
];
