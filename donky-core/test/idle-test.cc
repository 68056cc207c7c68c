// The CPU time that a domain's own threads may use between calls.
#include <thread>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(IdleLimit);

constexpr uint64_t kLimit = 20 * kMillisecond;

bool StandsStill(const TestDomain& domain) {
  const uint64_t before = domain.stats().cpu_ns;
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  return domain.stats().cpu_ns == before;
}

TEST_P(IdleLimit, PausesAThreadUntilTheNextCall) {
  TestDomain domain(GetParam(), {.max_threads = 1, .idle_cpu = kLimit});
  const Shared shared;
  const uint64_t spin = shared.With(domain.id());
  const Reply started = domain.Call(kStartThread, {{kSpinOn, spin}});
  for (int call = 0; call < 2; ++call) {
    const uint64_t turns = shared[1];
    domain.Call(kAdd).value();
    ASSERT_TRUE(Eventually([&] { return shared[1] != turns; }));
    ASSERT_TRUE(Eventually([&] { return StandsStill(domain); }));
  }
  shared[0] = 1;
  domain.Call(kJoinThread, {{started.words.word[1]}}).value();
}

TEST_P(IdleLimit, LetsACheckpointWaitForAPausedThread) {
  TestDomain domain(GetParam(), {.max_threads = 1, .idle_cpu = kLimit});
  const Shared shared;
  domain.Call(kStartThread, {{kSpinOn, shared.With(domain.id())}}).value();
  ASSERT_TRUE(
      Eventually([&] { return shared[1] != 0 && StandsStill(domain); }));
  shared[0] = 1;
  EXPECT_TRUE(donky_domain_checkpoint(domain.get(), nullptr));
}

TEST_P(IdleLimit, IsOffByDefault) {
  TestDomain domain(GetParam(), {.max_threads = 1});
  domain.Call(kStartThread, {{kSpin}}).value();
  EXPECT_TRUE(Eventually([&] { return domain.stats().cpu_ns > 10 * kLimit; }));
  EXPECT_TRUE(domain.alive());
}

}  // namespace
}  // namespace donky::test
