// run: {"memoryMb": 24, "timeoutMs": 20000}
// expect: {"value": 100000000}
Promise.all(Array.from({ length: 2000 }, () => hostText(5e4).then((text) => text.length)))
  .then((lengths) => lengths.reduce((a, b) => a + b));
