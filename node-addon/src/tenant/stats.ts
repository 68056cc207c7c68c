/** What `Tenant.stats()` returns. */
export interface TenantStats {
  /** What counts against the limit now: every page that the tenant can write. 0 once it has ended. */
  memoryBytes: number;
  peakMemoryBytes: number;
  /** Requests to the monitor for memory, time, randomness or anything else. */
  systemCalls: number;
  /** Those that the monitor refused as a matter of policy. A few are normal at start-up. */
  deniedSystemCalls: number;
  memoryLimitBytes: number;
  /** An estimate of what the host holds for the tenant, such as the arguments of host functions. */
  hostMemoryBytes: number;
  /** Since the tenant was created or last reset. The time of host functions is not in it. */
  cpuMs: number;
  /** Scripts, calls and imports. */
  calls: number;
}
