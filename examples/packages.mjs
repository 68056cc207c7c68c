// A TypeScript module that imports a package from npm.
import { fileURLToPath } from 'node:url';
import { Tenant, npmResolver } from 'donky';

const root = fileURLToPath(new URL('..', import.meta.url));
const tenant = new Tenant({ modules: npmResolver(root), timeoutMs: 60_000 });
await tenant.evalModule(
  `import { marked } from 'marked';
   export const render = (text: string): string => marked.parseInline(text);`,
  { filename: 'page.ts', as: 'page' },
);
console.log(await tenant.call('page.render', ['**bold**']));
tenant.dispose();
