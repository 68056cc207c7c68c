#ifndef DONKY_ENGINE_FETCH_WASM_STREAMING_H_
#define DONKY_ENGINE_FETCH_WASM_STREAMING_H_

namespace donky {

// Gives `WebAssembly` the functions of runtime/wasm-streaming.ts, which is
// loaded when a script first reads one.
void InstallWasmStreaming();

}  // namespace donky

#endif  // DONKY_ENGINE_FETCH_WASM_STREAMING_H_
