// The CPU time of a context that runs on the host's own threads.
//
// Reading a thread's CPU clock takes a system call. So a short run is timed by
// ticks, as if the thread had the processor throughout.
#ifndef DONKY_BACKENDS_IN_PROCESS_CPU_METER_H_
#define DONKY_BACKENDS_IN_PROCESS_CPU_METER_H_

#include "donky-core/common/ticks.h"
#include "donky-core/monitor/base.h"

namespace donky {

// A thread's CPU clock, and the latest reading of it.
struct ThreadClock {
  static ThreadClock OfThisThread();

  // In nanoseconds, at less than half the cost of Now().
  Nanos TickTime() const {
    return static_cast<Nanos>(__uint128_t{rate} * ReadTicks() >> 32);
  }

  clockid_t id;
  // Nanoseconds for each 2^32 ticks.
  uint64_t rate;
  Nanos sampled_at;
  Nanos sampled_cpu;
};

// Start() and Stop() make no fence, which on RISC-V would empty the pipeline.
class CpuMeter {
 public:
  // With the calling thread's clock.
  void Start(ThreadClock* clock) {
    began_ = clock->TickTime();
    if (!IsShort(began_ - clock->sampled_at) ||
        clock_.load(kRelaxed) != clock->id) {
      Prepare(clock);
    }
    const Nanos cpu = clock->sampled_cpu + began_ - clock->sampled_at;
    offset_.store(total_.load(kRelaxed) - cpu, kRelaxed);
  }

  void Stop(const ThreadClock& clock) {
    const Nanos before = total_.load(kRelaxed);
    Nanos run = clock.TickTime() - began_;
    if (!IsShort(run)) run = TimeOn(clock.id) + offset_.load(kRelaxed) - before;
    total_.store(before + std::max<Nanos>(run, 1), kRelaxed);
    offset_.store(kNever, kRelaxed);
  }

  // From any thread.
  Nanos Read() const;

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  static bool IsShort(Nanos time) { return 0 <= time && time <= kMillisecond; }
  void Prepare(ThreadClock* clock);

  Nanos began_ = 0;
  // For the runs that have ended.
  std::atomic<Nanos> total_ = 0;
  // During a run, the time so far is `clock_` plus this. Otherwise kNever.
  std::atomic<Nanos> offset_ = kNever;
  std::atomic<clockid_t> clock_ = 0;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_CPU_METER_H_
