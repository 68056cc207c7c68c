// run: {"memoryMb": 24, "timeoutMs": 20000}
// expect: {"errors": ["ERR_DONKY_MEMORY_LIMIT", "RangeError"]}
const buffer = new ArrayBuffer(0, { maxByteLength: 2 ** 30 });
buffer.resize(2 ** 30);
new Uint8Array(buffer).fill(1).length;
