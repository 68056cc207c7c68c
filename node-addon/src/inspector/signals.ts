// Reaches a script that is running. binding/inspector-binding.cc has these functions.
import { binding } from '../addon/binding';

declare const brand: unique symbol;
interface TickerHandle {
  readonly [brand]: 'ticker';
}

interface InspectorBinding {
  signalCommand(domain: number): void;
  startTicker(domain: number, microseconds: number): TickerHandle;
  stopTicker(ticker: TickerHandle): void;
}

const native = (): InspectorBinding => binding() as unknown as InspectorBinding;

/** Makes the engine ask for a command when its script next looks for an interrupt. */
export function interrupt(domain: number): void {
  native().signalCommand(domain);
}

/** Has the engine take samples, even while this thread is blocked. Returns a function that stops it. */
export function startTicker(domain: number, microseconds: number): () => void {
  const ticker = native().startTicker(domain, microseconds);
  return () => {
    native().stopTicker(ticker);
  };
}
