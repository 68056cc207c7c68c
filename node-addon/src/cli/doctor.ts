// `donky doctor`: what this machine can enforce, and why not the rest.
import { release } from 'node:os';
import { ISOLATIONS, type Isolation, chosenIsolation } from '../addon/isolation';
import { defaultIsolation } from '../tenant/options';
import { Tenant } from '../tenant/tenant';

export const DESCRIPTIONS = {
  keys: {
    mechanism: 'in the process, by protection keys',
    protects: 'other tenants, the host and the monitor from reads and writes of any address',
    doesNotProtect: 'against an attacker who hijacks control flow, or against side channels',
  },
  pages: {
    mechanism: 'in the process, by making idle tenants inaccessible',
    protects: 'other tenants from stray reads and writes',
    doesNotProtect: "the host's and the monitor's memory, so it is no boundary against an attacker",
  },
  riscv: {
    mechanism: "in the process, by the Donky CPU's protection keys",
    protects: 'other tenants, the host and the monitor from a tenant that runs any instructions',
    doesNotProtect: 'against bugs in the kernel or the CPU, or against side channels',
  },
  spaces: {
    mechanism: 'by a page table for each tenant, under seccomp',
    protects: 'other tenants, the host and the monitor from reads and writes of any address',
    doesNotProtect: 'against bugs in the kernel, or against side channels',
  },
};

/** A backend counts as available only when a tenant has run on it. */
function examine(isolation: Isolation) {
  let reason = null;
  try {
    const tenant = new Tenant({ isolation });
    tenant.evalSync('1 + 1');
    tenant.dispose();
  } catch (error) {
    reason = (error as Error).message;
  }
  return { available: reason === null, reason, ...DESCRIPTIONS[isolation] };
}

export function diagnose() {
  const chosen = chosenIsolation(defaultIsolation());
  const backends = Object.fromEntries(ISOLATIONS.map((name) => [name, examine(name)])) as Record<
    Isolation,
    ReturnType<typeof examine>
  >;
  return {
    platform: process.platform,
    arch: process.arch,
    kernel: release(),
    node: process.version,
    // The V8 that tenants run on, which is not Node's. The date is its source's, as YYYY-MM-DD.
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build writes it
    v8: require('../v8.json') as { version: string; date: string },
    default: backends[chosen].available ? chosen : null,
    backends,
  };
}

export type Report = ReturnType<typeof diagnose>;

export function formatReport(report: Report): string {
  const sections = ISOLATIONS.map((name) => {
    const { reason, mechanism, protects, doesNotProtect } = report.backends[name];
    return reason === null
      ? `${name}: available, ${mechanism}\n  Protects ${protects}.\n  Does not protect ${doesNotProtect}.`
      : `${name}: not available\n  ${reason}.`;
  });
  return [
    `${report.platform} ${report.kernel} on ${report.arch}, Node ${report.node}\n` +
      `Tenants run on V8 ${report.v8.version}, of ${report.v8.date}.`,
    ...sections,
    report.default
      ? `Tenants use ${report.default} by default.`
      : 'The default isolation cannot run here.',
  ].join('\n\n');
}
