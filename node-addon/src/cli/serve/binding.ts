// The addon's functions for `donky serve`. Each returns whether Linux allowed it.
import { binding } from '../../addon/binding';

interface ServerBinding {
  /** Linux kills this process when its parent ends, even if the event loop is stuck. */
  dieWithParent(): boolean;
  /** Drops each SYN for a listening socket, so its client tries again. Other packets pass. */
  ignoreNewConnections(fd: number): boolean;
}

export const native = (): ServerBinding => binding() as unknown as ServerBinding;
