// A library is loaded once. Each user then gets a clone of that tenant, with globals of their own.
import { Tenant } from 'donky';

const base = new Tenant({ isolation: 'spaces', timeoutMs: 60_000 });
await base.eval(`function greet() {
  return 'Hello, ' + user + '. The year 2030 begins at ' + new Date('2030').getHours() + ':00.';
}`);
const snapshot = base.snapshot();
base.dispose();

for (const [user, timeZone] of [
  ['Ann', 'Europe/Berlin'],
  ['Ben', 'Asia/Tokyo'],
]) {
  const tenant = new Tenant({ snapshot, timeZone, globals: { user } });
  console.log(await tenant.call('greet'));
  tenant.dispose();
}
snapshot.dispose();
