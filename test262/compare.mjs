// Runs each test in a domain and on the same engine with no domain.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { say } from '../build/lib/shell.mjs';
import { Tenant } from '../dist/index.js';
import { BareTenant } from './bare-tenant.mjs';
import { passes } from './suite.mjs';

/**
 * @param {string} root
 * @param {string[]} tests
 */
export function compare(root, tests) {
  /** @type {import('../dist/index.js').TenantOptions} */
  const options = {
    memoryMb: 1024,
    timeoutMs: 120_000,
    console: false,
    modules: {
      load: (name) =>
        existsSync(join(root, name)) ? readFileSync(join(root, name), 'utf8') : undefined,
    },
  };
  const create = () => {
    const tenant = new Tenant(options);
    tenant.checkpoint();
    return tenant;
  };
  const bare = new BareTenant(options);
  let tenant = create();
  const report = {
    isolation: tenant.isolation,
    tests: tests.length,
    passedInDomain: 0,
    passedBare: 0,
  };
  const differences = [];
  for (const [index, path] of tests.entries()) {
    const [inDomain, outside] = [passes(tenant, root, path), passes(bare, root, path)];
    report.passedInDomain += Number(inDomain);
    report.passedBare += Number(outside);
    if (inDomain !== outside) differences.push({ path, passes: inDomain ? 'in a domain' : 'bare' });
    bare.reset();
    if (tenant.disposed) tenant = create();
    else tenant.reset();
    if (index % 2000 === 1999) say(`${index + 1} of ${tests.length}, ${differences.length} differ`);
  }
  tenant.dispose();
  bare.dispose();
  return { ...report, differences };
}
