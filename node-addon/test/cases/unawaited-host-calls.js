// run: {"memoryMb": 24, "timeoutMs": 20000}
// expect: {"errors": ["ERR_DONKY_MEMORY_LIMIT", "RangeError"]}
const line = 'x'.repeat(1000);
for (;;) hostSleep(1, line);
