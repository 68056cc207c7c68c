import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { HandleTable } from '../../dist/base/handle-table.js';

it('gives each value by its own handle alone, and never uses a handle twice', () => {
  // A number deletes one of the handles so far, and null adds one.
  const steps = fc.array(fc.option(fc.nat(), { freq: 2 }), { maxLength: 300, size: 'max' });
  const agrees = (choices) => {
    const [table, model, handles] = [new HandleTable(), new Map(), [0]];
    for (const [value, choice] of choices.entries()) {
      if (choice === null) {
        const handle = table.add(value);
        assert.ok(!handles.includes(handle));
        handles.push(handle);
        model.set(handle, value);
      } else {
        table.delete(handles[choice % handles.length]);
        model.delete(handles[choice % handles.length]);
      }
    }
    const forged = handles.flatMap((handle) => [
      String(handle),
      -handle,
      handle + 0.5,
      handle + 1024,
    ]);
    for (const handle of [...handles, ...forged, NaN, undefined, 'length', 1n]) {
      assert.equal(table.get(handle), model.get(handle));
    }
    assert.deepEqual(new Set(table.values()), new Set(model.values()));
  };
  fc.assert(fc.property(steps, agrees), { seed: 1 });
});
