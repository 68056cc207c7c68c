// run: {"memoryMb": 24, "timeoutMs": 20000}
// expect: {"errors": ["ERR_DONKY_MEMORY_LIMIT", "RangeError"]}
let text = 'ab';
for (;;) { text += text; text.indexOf('c'); }
