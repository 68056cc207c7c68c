// The one site of the server that ../run.ts starts. It runs in a tenant.
export = {
  fetch: (request: Request): Response => Response.json({ path: new URL(request.url).pathname }),
};
