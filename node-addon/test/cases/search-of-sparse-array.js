// run: {"memoryMb": 128, "timeoutMs": 300}
// expect: {"errors": ["ERR_DONKY_TIMEOUT"]}
Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1);
