// What the monitor's operations take on the RTL, with warm caches.
#include <cinttypes>
#include <deque>

#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

// The cycles for one more of what `repeat` does that many times.
void Figure(const char* name,
            const std::function<void(uint64_t times)>& repeat) {
  constexpr uint64_t kTimes = 32;
  repeat(8);
  repeat(8);
  const uint64_t start = __builtin_readcyclecounter();
  repeat(kTimes);
  const uint64_t middle = __builtin_readcyclecounter();
  repeat(2 * kTimes);
  const uint64_t end = __builtin_readcyclecounter();
  printf("figure %s %" PRIu64 "\n", name,
         (end - middle - (middle - start)) / kTimes);
}

TEST(Cycles, AreCounted) {
  const donky_rule rule{.number = SYS_getppid};
  const donky_filter filter{.rules = &rule, .rule_count = 1};
  TestDomain domain(kRiscv, {.filter = &filter});
  const HeldContext context = domain.Hold();
  Figure("monitorCall",
         [&](uint64_t times) { domain.Call(kAskMonitor, {{times}}).value(); });
  Figure("monitorCallByMessage", [&](uint64_t times) {
    domain.Call(kAskMonitor, {{times, true}}).value();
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

  // It returns the last result.
  const uint64_t calls =
      SNIPPET("mv t0, a0; mv a7, a1; 1: ecall; addi t0, t0, -1; bnez t0, 1b");
  Figure("nullSystemCall", [&](uint64_t times) {
    EXPECT_EQ(RunInHost(calls, times, SYS_getppid), 0U);
  });
  const auto filtered = [&](uint64_t times) {
    EXPECT_EQ(domain.Call(kExecute, {{calls, times, SYS_getppid}}).value(), 0U);
  };
  Figure("systemCallByRule", filtered);
  const donky_filter by_code{.decide = [](void*, const donky_syscall_request*) {
    return DONKY_FILTER_ALLOW;
  }};
  ASSERT_TRUE(donky_domain_set_filter(domain.id(), &by_code, nullptr));
  Figure("systemCallByCode", filtered);
}

}  // namespace
}  // namespace donky::test
