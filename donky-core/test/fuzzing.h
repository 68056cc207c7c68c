// The seeds of a fuzzer that is a test. DONKY_FUZZ_SEED names the first, and
// DONKY_FUZZ_RUNS says how many there are.
#ifndef DONKY_TEST_FUZZING_H_
#define DONKY_TEST_FUZZING_H_

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>

namespace donky::test {

inline bool UsesDefaultSeeds() {
  return getenv("DONKY_FUZZ_SEED") == nullptr &&
         getenv("DONKY_FUZZ_RUNS") == nullptr;
}

// Stops at the first seed that fails, and names it.
inline void ForEachSeed(uint64_t default_runs,
                        const std::function<void(uint64_t seed)>& run) {
  const auto setting = [](const char* name, uint64_t otherwise) {
    const char* text = getenv(name);
    return text != nullptr ? std::stoull(text) : otherwise;
  };
  const uint64_t first = setting("DONKY_FUZZ_SEED", 1);
  const uint64_t end = first + setting("DONKY_FUZZ_RUNS", default_runs);
  for (uint64_t seed = first; seed < end && !testing::Test::HasFailure();
       ++seed) {
    SCOPED_TRACE("with DONKY_FUZZ_SEED=" + std::to_string(seed));
    run(seed);
  }
}

}  // namespace donky::test

#endif  // DONKY_TEST_FUZZING_H_
