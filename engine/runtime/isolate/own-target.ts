// A script's operations on its own isolate. They run here, and the host keeps only their time.
import { STATES } from '../../../protocol/isolated-vm/isolate';
import { LocalTarget } from '../../../protocol/isolated-vm/local-target';
import type { Wire } from '../../../protocol/isolated-vm/peer';
import type { Completion, Operation, Target } from '../../../protocol/isolated-vm/transferable';
import { host } from './host';

type Operate = (target: Target, operation: Operation) => Completion;

export class OwnTarget {
  private constructor(
    readonly target: Target,
    readonly operate: Operate,
  ) {}

  /** `target` itself, unless it is in this isolate. */
  static for(target: Target, { name }: Operation, operate: Operate): Target | OwnTarget {
    const isOwn = target === host.isolate ? !STATES.includes(name) : target instanceof LocalTarget;
    return isOwn ? new OwnTarget(target, operate) : target;
  }

  sync(operation: Operation): Completion {
    if (operation.timeout === undefined) return this.operate(this.target, operation);
    // Where the host's thread waits anyway, it makes a nested call, which a timeout stops alone.
    if (!host.send('limit', operation.timeout)) {
      return host.completionFromWire(this.#throughHost('sync', operation));
    }
    try {
      return this.operate(this.target, operation);
    } finally {
      host.send('unlimit');
    }
  }

  async async(operation: Operation): Promise<Completion> {
    if (operation.timeout !== undefined)
      return host.promised(this.#throughHost('async', operation));
    await Promise.resolve();
    return this.operate(this.target, operation);
  }

  #throughHost(action: string, operation: Operation): Wire {
    return host.operate(action, host.toWire({ kind: 'reference', target: this.target }), operation);
  }
}
