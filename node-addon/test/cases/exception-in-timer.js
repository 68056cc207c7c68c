// run: {"memoryMb": 128, "timeoutMs": 300}
// expect: {"value": "later"}
setTimeout(() => null.field);
new Promise((resolve) => setTimeout(resolve, 5, 'later'));
