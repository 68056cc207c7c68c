// run: {"memoryMb": 128, "timeoutMs": 300}
// expect: {"errors": ["ERR_DONKY_TIMEOUT"]}
const spin = Uint8Array.fromHex('0061736d0100000001040160000003020100070501016600000a0901070003400c000b0b');
new WebAssembly.Instance(new WebAssembly.Module(spin)).exports.f();
