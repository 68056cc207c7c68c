// The guest's side of `donky/isolated-vm`. It lives in the engine's first context, and scripts run
// in others.
import type { Completion } from '../../protocol/isolated-vm/transferable';
import type { Wire } from '../../protocol/isolated-vm/peer';
import { failureOf, host } from './isolate/host';
import { operate } from './isolate/operations';

function run(released: Wire, name: string, id: number, wires: Wire[]): Completion {
  if (name === 'settle') {
    host.settle(wires[0], host.completionFromWire(wires[1]));
    return { value: undefined };
  }
  let args;
  try {
    args = wires.map((wire) => host.fromWire(wire));
  } catch (error) {
    host.forget(released);
    return failureOf(error);
  }
  const target = id === 0 ? host.isolate : host.targetAt(id);
  host.forget(released);
  return operate(target, { name, args });
}

export function perform(released: Wire, name: string, id: number, ...wires: Wire[]): Wire {
  const completion = host.completionToWire(run(released, name, id, wires));
  return [host.takeReleased(), completion];
}
