// The domain's clock. A script may read it a million times a second and the
// vDSO is out of reach, so between readings from the monitor it counts cycles.
#include <sys/syscall.h>
#include <x86intrin.h>

#include "donky-core/guest/runtime.h"

namespace donky::guest {
namespace {

constexpr uint64_t kMaxExtrapolationCycles = uint64_t{1} << 25;
constexpr uint64_t kCalibrationCycles = uint64_t{1} << 31;
constexpr int kRateShift = 24;

struct Sample {
  uint64_t cycles;
  uint64_t nanos;
};

Sample anchor;  // An earlier reading, to measure the rate against.
Sample latest;
uint64_t realtime_offset;
uint64_t rate;          // Nanoseconds per cycle, in fixed point.
uint64_t valid_cycles;  // How far past `latest` the rate is trusted.
uint64_t last_result;

void Resynchronise() {
  donky_words words{};
  AskMonitor(SYS_clock_gettime, &words);
  latest = {__rdtsc(), words.word[1]};
  realtime_offset = words.word[2] - words.word[1];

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

void ExpireClock() { valid_cycles = 0; }

uint64_t ReadClock(bool realtime) {
  uint64_t cycles = __rdtsc() - latest.cycles;
  if (cycles >= valid_cycles) {
    Resynchronise();
    cycles = 0;
  }
  const uint64_t now = latest.nanos + (cycles * rate >> kRateShift);
  if (now > last_result) last_result = now;
  return last_result + (realtime ? realtime_offset : 0);
}

}  // namespace donky::guest
