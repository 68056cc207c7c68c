// A fresh tenant for each request, from a pool. No request sees what another has done.
import { TenantPool } from 'donky';

const HANDLER = `
  const visitors = [];
  async function handle(url) {
    visitors.push(new URL(url).searchParams.get('name'));
    return 'Hello, ' + visitors.join(' and ');
  }
  // Using a global before the checkpoint saves every request from loading it.
  URL.canParse('');`;

const pool = new TenantPool({
  size: 2,
  timeoutMs: 60_000,
  setup: (tenant) => tenant.eval(HANDLER),
});
for (const name of ['Ann', 'Ben', 'Cy']) {
  console.log(
    await pool.run((tenant) => tenant.call('handle', [`http://localhost/?name=${name}`])),
  );
}
pool.dispose();
