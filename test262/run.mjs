// `npm run test262 [-- PREFIX...]`: fails if a domain changes the result of any test.
// DONKY_ISOLATION names the backend.
import { build } from '../build/lib/project.mjs';
import { main } from '../build/lib/shell.mjs';
import { fetchSuite, listTests } from './suite.mjs';

await main(async () => {
  await build(true);
  const root = await fetchSuite();
  const prefixes = process.argv.length > 2 ? process.argv.slice(2) : [''];
  const tests = listTests(root).filter((path) => prefixes.some((each) => path.startsWith(each)));
  if (tests.length === 0) throw new Error(`no test's path starts with ${prefixes.join(' or ')}`);
  // It needs dist/.
  const report = (await import('./compare.mjs')).compare(root, tests);
  console.log(JSON.stringify(report, null, 2));
  if (report.differences.length > 0 || report.passedInDomain === 0) process.exitCode = 1;
});
