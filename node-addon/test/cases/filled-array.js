// run: {"memoryMb": 24, "timeoutMs": 20000}
// expect: {"errors": ["ERR_DONKY_MEMORY_LIMIT", "RangeError"]}
new Array(3e7).fill(0.5).length;
