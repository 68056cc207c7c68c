// What the monitor's operations take on the RTL, with warm caches.
#include <algorithm>
#include <cinttypes>

#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

// The cycles for one more of what `run` does that many times, and has timed. An
// interrupt can only make a try longer.
void TimedFigure(const char* name,
                 const std::function<uint64_t(uint64_t times)>& run) {
  constexpr uint64_t kTimes = 8;
  const auto least = [&](uint64_t times) {
    uint64_t cycles = UINT64_MAX;
    for (int tries = 0; tries < 6; ++tries)
      cycles = std::min(cycles, run(times));
    return cycles;
  };
  const uint64_t fewer = least(kTimes);
  printf("figure %s %" PRIu64 "\n", name,
         (least(3 * kTimes) - fewer) / (2 * kTimes));
}

void Figure(const char* name,
            const std::function<void(uint64_t times)>& repeat) {
  TimedFigure(name, [&](uint64_t times) {
    const uint64_t start = __builtin_readcyclecounter();
    repeat(times);
    return __builtin_readcyclecounter() - start;
  });
}

// A time limit would add a reading of the clock to each message.
constexpr Nanos kNoLimit = 0;

TEST(Cycles, AreCounted) {
  TestDomain domain(kRiscv, {.filter = &kFilter, .code_key = true});
  const HeldContext context = domain.Hold();
  Figure("monitorCall", [&](uint64_t times) {
    domain.Call(kAskMonitor, {{times}}, kNoLimit).value();
  });
  Figure("monitorCallByMessage", [&](uint64_t times) {
    domain.Call(kAskMonitor, {{times, true}}, kNoLimit).value();
  });
  const auto dcalls = [&](uint64_t times, const donky_call_options* options) {
    donky_words words{};
    uint64_t returned = 0;
    for (uint64_t i = 0; i < times; ++i) {
      returned +=
          donky_call(context.get(), kRegistered, &words, options, nullptr);
    }
    EXPECT_EQ(returned, times);
    EXPECT_EQ(words.word[0], kRegistered);
  };
  Figure("dcall", [&](uint64_t times) { dcalls(times, nullptr); });
  const donky_call_options limited{kHangGuard};
  Figure("dcallWithTimeLimit",
         [&](uint64_t times) { dcalls(times, &limited); });

  const uint64_t switches = SNIPPET(
      "mv t0, a0; 1: li a7, -3; ecall; li a7, -4; ecall\n"
      "addi t0, t0, -1; bnez t0, 1b");
  Figure("codeOpenedAndClosed", [&](uint64_t times) {
    EXPECT_NE(domain.Call(kExecute, {{switches, times}}, kNoLimit).value(), 0U);
  });

  Figure("clockInHost", [](uint64_t times) {
    while (times-- != 0) Now();
  });
  // It reads the clock for a millisecond.
  const uint64_t start = __builtin_readcyclecounter();
  const uint64_t readings = domain.Call(kClock, {{1}}).words.word[2];
  ASSERT_NE(readings, 0U);
  printf(
      "figure clockInDomain %" PRIu64 "\n",
      static_cast<uint64_t>(__builtin_readcyclecounter() - start) / readings);

  const auto parent = static_cast<uint64_t>(getppid());
  // It returns the cycles, or traps if the last result is not the one in a2.
  const uint64_t calls = SNIPPET(
      "mv t0, a0; mv a7, a1; rdcycle t1; 1: ecall; addi t0, t0, -1\n"
      "bnez t0, 1b; rdcycle t2; beq a0, a2, 2f; unimp; 2: sub a0, t2, t1");
  TimedFigure("nullSystemCall", [&](uint64_t times) {
    return RunInHost(calls, times, SYS_getppid, parent);
  });
  const auto filtered = [&](uint64_t times) {
    return domain
        .Call(kExecute, {{calls, times, SYS_getppid, parent}}, kNoLimit)
        .value();
  };
  TimedFigure("systemCallByRule", filtered);
  const donky_filter by_code{.decide = [](void*, const donky_syscall_request*) {
    return DONKY_FILTER_ALLOW;
  }};
  ASSERT_TRUE(donky_domain_set_filter(domain.id(), &by_code, nullptr));
  TimedFigure("systemCallByCode", filtered);
}

}  // namespace
}  // namespace donky::test
