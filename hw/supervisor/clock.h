// Time is the count of cycles, at the 50 MHz of the KC705 design.
#ifndef HW_SUPERVISOR_CLOCK_H_
#define HW_SUPERVISOR_CLOCK_H_

#include <stdint.h>

constexpr int64_t kNanosPerCycle = 20;

// A timespec.
struct Time {
  static constexpr int64_t kCyclesPerSecond = 1'000'000'000 / kNanosPerCycle;

  static Time Now() {
    const auto cycles = static_cast<int64_t>(__builtin_readcyclecounter());
    return {cycles / kCyclesPerSecond,
            cycles % kCyclesPerSecond * kNanosPerCycle};
  }

  // Rounded up.
  uint64_t Cycles() const {
    return static_cast<uint64_t>(seconds * kCyclesPerSecond +
                                 (nanos + kNanosPerCycle - 1) / kNanosPerCycle);
  }

  int64_t seconds;
  int64_t nanos;
};

#endif  // HW_SUPERVISOR_CLOCK_H_
