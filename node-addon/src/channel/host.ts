// What a channel needs of whatever owns it: a Tenant, or an isolate of the isolated-vm layer.
import type { DonkyError } from '../base/errors';
import type { Account } from './account';
import type { Call, Result } from './call';
import type { Engine } from './engine';

export interface HostFunction {
  /** The arguments are hostile. */
  run(args: unknown[], call: Call): unknown;
  /** Whether it is known to return promises. */
  isAsync?: boolean;
  /** It does not wait for room in the account, because calling it is how a tenant makes room. */
  neverWaits?: boolean;
}

/** What a tenant's turns need of the host. */
export interface ChannelHost {
  readonly account: Account;
  /** While it is set, turns in the background wait for their answers. */
  readonly congested: boolean;
  functionAt(number: number): HostFunction;
  /** For what a script threw and nothing caught. */
  report(result: Result): void;
  /** For a failure that no caller was waiting for. It must not call the tenant at once. */
  reportFailure(error: DonkyError): void;
  /** The engine has ended, in any way, and so have its calls. It must not call the tenant. */
  onEnd?(engine: Engine): void;
}
