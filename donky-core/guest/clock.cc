// The domain's clock. A script may read it a million times a second and the
// vDSO is out of reach, so between readings from the monitor it counts cycles.
#include <sys/syscall.h>

#include <atomic>

#include "donky-core/guest/runtime.h"

namespace donky::guest {
namespace {

constexpr uint64_t kMaxExtrapolationCycles = uint64_t{1} << 25;
constexpr uint64_t kCalibrationCycles = uint64_t{1} << 31;
constexpr int kRateShift = 24;

// Over all threads.
std::atomic<uint64_t> last_result;

void Resynchronise(Clock* clock) {
  auto& [anchor, latest, realtime_offset, rate, valid_cycles] = *clock;
  const auto [monotonic, realtime] = AskInPlace(SYS_clock_gettime);
  latest = {__builtin_readcyclecounter(), monotonic};
  realtime_offset = realtime - monotonic;

  const uint64_t span = latest.cycles - anchor.cycles;
  const uint64_t elapsed = latest.nanos - anchor.nanos;
  valid_cycles = 0;
  if (anchor.nanos == 0 || span > kCalibrationCycles ||
      elapsed >> (64 - kRateShift) != 0) {
    anchor = latest;
  } else if (span != 0) {
    rate = (elapsed << kRateShift) / span;
    // A fraction of the span keeps the error below that of one reading.
    valid_cycles =
        span / 8 < kMaxExtrapolationCycles ? span / 8 : kMaxExtrapolationCycles;
  }
}

}  // namespace

uint64_t ReadClock(bool realtime) {
  Clock& clock = Self().clock;
  uint64_t cycles = __builtin_readcyclecounter() - clock.latest.cycles;
  if (cycles >= clock.valid_cycles) {
    Resynchronise(&clock);
    cycles = 0;
  }
  const uint64_t now = clock.latest.nanos + (cycles * clock.rate >> kRateShift);
  uint64_t last = last_result;
  while (now > last && !last_result.compare_exchange_weak(last, now)) {
  }
  return (now > last ? now : last) + (realtime ? clock.realtime_offset : 0);
}

}  // namespace donky::guest
