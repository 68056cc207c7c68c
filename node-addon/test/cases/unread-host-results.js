// run: {"memoryMb": 24, "timeoutMs": 20000}
// expect: {"errors": ["ERR_DONKY_MEMORY_LIMIT", "RangeError"]}
Promise.all(Array.from({ length: 500 }, () => hostText(1e6)));
