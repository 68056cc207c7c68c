// run: {"memoryMb": 24, "timeoutMs": 20000}
// expect: {"errors": ["ERR_DONKY_MEMORY_LIMIT", "RangeError"]}
const seen = new Map();
for (let id = 0; ; id++) seen.set(id, id);
