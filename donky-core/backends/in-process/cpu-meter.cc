#include "donky-core/backends/in-process/cpu-meter.h"

#include <pthread.h>

#ifdef __riscv
#include <asm/hwprobe.h>
#include <sys/syscall.h>
#endif

namespace donky {
namespace {

#ifdef __riscv

uint64_t TickRate() {
  riscv_hwprobe hertz{.key = RISCV_HWPROBE_KEY_TIME_CSR_FREQ};
  if (syscall(SYS_riscv_hwprobe, &hertz, 1, 0, nullptr, 0) != 0) abort();
  return (uint64_t{kSecond} << 32) / hertz.value;
}

#else

// Losing the processor can only make a try too large.
uint64_t TickRate() {
  constexpr uint64_t kTicks = 1 << 16;
  Nanos least = kSecond;
  for (int tries = 0; tries < 5; ++tries) {
    const Nanos start = Now();
    for (const uint64_t first = ReadTicks(); ReadTicks() - first < kTicks;) {
    }
    least = std::min(least, Now() - start);
  }
  return static_cast<uint64_t>(least) * kTicks;
}

#endif

}  // namespace

ThreadClock ThreadClock::OfThisThread() {
  static const uint64_t rate = TickRate();
  ThreadClock clock{.rate = rate, .sampled_at = -kSecond};
  pthread_getcpuclockid(pthread_self(), &clock.id);
  return clock;
}

[[gnu::noinline]] void CpuMeter::Prepare(ThreadClock* clock) {
  if (!IsShort(began_ - clock->sampled_at)) {
    clock->sampled_at = began_;
    clock->sampled_cpu = TimeOn(clock->id);
  }
  // Read() must not pair one thread's clock with another's offset.
  clock_.exchange(clock->id);
}

Nanos CpuMeter::Read() const {
  const Nanos offset = offset_;
  if (offset == kNever) return total_;
  const Nanos running = TimeOn(clock_) + offset;
  return offset_ == offset ? std::max<Nanos>(running, total_) : total_.load();
}

}  // namespace donky
