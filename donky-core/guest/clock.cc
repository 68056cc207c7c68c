// The domain's clock. A script may read it a million times a second and the
// vDSO is out of reach, so between readings from the monitor it counts ticks.
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>

#include "donky-core/common/ticks.h"
#include "donky-core/guest/runtime.h"

namespace donky::guest {
namespace {

// A rate from a shorter span never replaces one from a span this long.
constexpr uint64_t kFullSpan = 8 * kTicksInAMoment;
// After this, a new measurement of the rate begins.
constexpr uint64_t kLongestSpan = 8 * kFullSpan;
constexpr int kRateShift = 24;

// Over all threads.
std::atomic<uint64_t> last_result;
// The domain's first reading. A new thread, or a restored domain, measures the
// rate from it, and so can trust the rate at once.
Clock::Sample origin;

void Synchronise(Clock* clock, const donky_clock_reading& reading) {
  clock->latest = {reading.cycles, reading.monotonic};
  clock->realtime_offset = reading.realtime - reading.monotonic;
  if (clock->anchor.nanos == 0) clock->anchor = origin;

  const uint64_t span = reading.cycles - clock->anchor.cycles;
  const uint64_t elapsed = reading.monotonic - clock->anchor.nanos;
  if (span != 0 && span >= clock->span) {
    clock->rate = elapsed >> (64 - kRateShift) == 0
                      ? (elapsed << kRateShift) / span
                      : elapsed / ((span >> kRateShift) + 1);
    clock->span = std::min(span, kFullSpan);
  }
  if (span > kLongestSpan) clock->anchor = clock->latest;
  // A fraction of the span keeps the error below that of one reading.
  clock->valid_cycles = clock->span / 8;
}

}  // namespace

void StartClock(donky_bridge* bridge) {
  if (origin.nanos == 0)
    origin = {bridge->clock.cycles, bridge->clock.monotonic};
}

uint64_t ReadClock(bool realtime) {
  donky_bridge* bridge = Bridge();
  Clock& clock = StateOf(bridge).clock;
  if (clock.new_call && bridge->clock.monotonic != 0) {
    Synchronise(&clock, bridge->clock);
  }
  clock.new_call = false;
  uint64_t cycles = ReadTicks() - clock.latest.cycles;
  if (cycles >= clock.valid_cycles) {
    const auto [monotonic, wall] = AskInPlace(SYS_clock_gettime);
    Synchronise(&clock, {ReadTicks(), monotonic, wall});
    cycles = 0;
  }
  const uint64_t now = clock.latest.nanos + (cycles * clock.rate >> kRateShift);
  uint64_t last = last_result;
  while (now > last && !last_result.compare_exchange_weak(last, now)) {
  }
  return (now > last ? now : last) + (realtime ? clock.realtime_offset : 0);
}

}  // namespace donky::guest
