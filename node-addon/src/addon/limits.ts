// Spares and forgotten tenants give way to whatever a limit has refused.
import { type Failure, Status, binding } from './binding';

/** True even if there was nothing to free, because another caller may just have made the room. */
function deservesRetry(result: unknown): boolean {
  if ((result as Partial<Failure>).status !== Status.limit) return false;
  binding().endSpares();
  binding().freeForgotten();
  return true;
}

export function retrying<T>(attempt: () => T): T {
  const result = attempt();
  return deservesRetry(result) ? attempt() : result;
}

export async function retryingLater<T>(attempt: () => Promise<T>): Promise<T> {
  const result = await attempt();
  return deservesRetry(result) ? attempt() : result;
}
