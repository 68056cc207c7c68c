// run: {"memoryMb": 128, "timeoutMs": 300}
// expect: {"value": "timed-out"}
Atomics.waitAsync(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5).value;
