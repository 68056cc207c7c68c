// A loop that compiles and runs WebAssembly.

/**
 * Each of `count` modules is new to V8. Its function adds a constant `steps` times.
 * @param {number} count
 * @param {number} steps
 * @returns {import('../suite.mjs').Test}
 */
export function wasmTest(count, steps) {
  const script = `
    const bytes = Uint8Array.fromHex('0061736d0100000001060160017f017f03020100070501016600000a1d011b01017f' +
      '03402001418080016a2101200041016b22000d000b20010b');
    for (let i = 0; i < ${count}; i++) {
      bytes[39] = 128 | i & 127;
      bytes[40] = 128 | i >> 7;
      const sum = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports.f(${steps});
      if (sum !== Math.imul(16384 + i, ${steps})) throw new Error('a wrong sum');
    }`;
  return { name: `${count} modules`, scripts: () => ({ before: [], timed: [script], after: [] }) };
}
