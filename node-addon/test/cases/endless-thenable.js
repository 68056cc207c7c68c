// run: {"memoryMb": 128, "timeoutMs": 300}
// expect: {"errors": ["ERR_DONKY_TIMEOUT"]}
const self = { then(resolve) { resolve({ then: self.then }); } };
Promise.resolve(self);
