// The types of binding/domain.cc.
import { type DomainHandle, type Failure, binding } from '../addon/binding';

/** A donky_condition. */
export interface NativeCondition {
  match: number;
  mask?: bigint;
  value?: bigint;
  text?: string;
}

export interface NativeFilter {
  rules: { number: number; conditions: NativeCondition[] }[];
  /** 0, or else the calls that no rule allows go to the `decide` that comes with this number. */
  owner: number;
}

/** Gets each argument's value and then its bytes. Returns what a donky_filter's `decide` does. */
export type NativeDecide = (number: number, ...args: (bigint | Uint8Array | undefined)[]) => bigint;

interface Plan {
  isolation: string;
  helpers: string;
  memoryLimit: number;
  maxThreads: number;
  maxObjects: number;
  timeoutNs: number;
}

interface DomainBinding {
  createDomain(
    image: string,
    plan: Plan,
    filter: NativeFilter,
    owner: number,
    decide: NativeDecide,
  ): DomainHandle | Failure;
  /** `words` carries the arguments and the results, of the call and of each call to `serve`. */
  callDomain(
    domain: DomainHandle,
    entry: number,
    words: BigInt64Array,
    timeoutNs: number,
    serve: (entry: number) => void,
    owner: number,
    decide: NativeDecide,
  ): Failure | undefined;
  readBridge(domain: DomainHandle, into: Uint8Array): Failure | undefined;
  writeBridge(domain: DomainHandle, from: Uint8Array): Failure | undefined;
  checkpointDomain(domain: DomainHandle): Failure | undefined;
  resetDomain(domain: DomainHandle): Failure | undefined;
  setFilter(domain: DomainHandle, filter: NativeFilter): Failure | undefined;
  syscallNumbers(): Record<string, number>;
}

export function domainBinding(): DomainBinding {
  return binding() as unknown as DomainBinding;
}
