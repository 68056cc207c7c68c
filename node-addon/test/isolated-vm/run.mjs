// Runs the programs*.mjs on the library whose path is given, and prints what each step did, as JSON.
import { createRequire } from 'node:module';
import { inspect, types } from 'node:util';
import { programs as buffers } from './programs-buffers.mjs';
import { programs as inside } from './programs-inside.mjs';
import { programs as time } from './programs-time.mjs';
import { programs as basic } from './programs.mjs';

const ivm = createRequire(import.meta.url)(process.argv[2]);
const programs = { ...basic, ...inside, ...buffers, ...time };

function show(value) {
  if (value instanceof ivm.Reference) return `a reference to a ${value.typeof}`;
  if (value instanceof ivm.ExternalCopy) return 'an external copy';
  if (types.isNativeError(value)) {
    // Ours names the kind of value, and not the source of the host's function.
    const message = value.message.replace(/.* could not be cloned\..*/s, 'could not be cloned');
    return `${value.constructor.name} ${value.name}: ${message}`;
  }
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return `[${value.map(show).join(', ')}]`;
  return inspect(value, { depth: 5, breakLength: Infinity });
}

async function outcomeOf(step) {
  let result;
  try {
    result = step();
  } catch (thrown) {
    return `throws ${show(thrown)}`;
  }
  if (!types.isPromise(result)) return `gives ${show(result)}`;
  return result.then(
    (value) => `resolves to ${show(value)}`,
    (thrown) => `rejects with ${show(thrown)}`,
  );
}

const alive = setInterval(() => {}, 1000);
const outcomes = {};
for (const [name, program] of Object.entries(programs)) {
  const isolate = new ivm.Isolate();
  outcomes[name] = [];
  for (const step of program({ ivm, isolate, context: isolate.createContextSync() })) {
    outcomes[name].push(await outcomeOf(step));
  }
  if (!isolate.isDisposed) isolate.dispose();
}
clearInterval(alive);
console.log(JSON.stringify(outcomes, null, 1));
