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

interface DomainConfig {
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
    config: DomainConfig,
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
  ): true | Failure;
  readBridge(domain: DomainHandle, into: Uint8Array): true | Failure;
  writeBridge(domain: DomainHandle, from: Uint8Array): true | Failure;
  checkpointDomain(domain: DomainHandle): true | Failure;
  resetDomain(domain: DomainHandle): true | Failure;
  setFilter(domain: DomainHandle, filter: NativeFilter): true | Failure;
  syscallNumbers(): Record<string, number>;
}

export function domainBinding(): DomainBinding {
  return binding() as unknown as DomainBinding;
}
