// run: {"memoryMb": 128, "timeoutMs": 300}
// expect: {"errors": ["ERR_DONKY_TIMEOUT"]}
hostLog({ get total() { for (;;); } });
