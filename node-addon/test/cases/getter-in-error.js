// run: {"memoryMb": 128, "timeoutMs": 300}
// expect: {"errors": ["ERR_DONKY_TIMEOUT"]}
throw Object.defineProperty(new Error('no'), 'detail', { enumerable: true, get() { for (;;); } });
