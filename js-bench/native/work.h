// The work that is timed, in a domain and outside one.
#ifndef DONKY_JS_BENCH_NATIVE_WORK_H_
#define DONKY_JS_BENCH_NATIVE_WORK_H_

#include <cstddef>
#include <cstdint>

constexpr size_t kBlockSize = 1024;

// Entry 0 does nothing. The others are in the order of rows/native.mjs, and
// replace all or the start of the block. Returns 0 if it succeeds.
int Work(uint32_t entry, uint8_t* block);

#endif  // DONKY_JS_BENCH_NATIVE_WORK_H_
