// A counter that runs at a steady rate, and is the same on every core.
#ifndef DONKY_COMMON_TICKS_H_
#define DONKY_COMMON_TICKS_H_

#include <cstdint>

namespace donky {

#ifdef __riscv
// `time` runs at some megahertz. Each hart has a `cycle` of its own.
constexpr uint64_t kTicksInAMoment = uint64_t{1} << 19;
inline uint64_t ReadTicks() { return __builtin_readsteadycounter(); }
#else
// Some tens of milliseconds.
constexpr uint64_t kTicksInAMoment = uint64_t{1} << 27;
inline uint64_t ReadTicks() { return __builtin_readcyclecounter(); }
#endif

}  // namespace donky

#endif  // DONKY_COMMON_TICKS_H_
