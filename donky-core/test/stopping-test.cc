// Stopping a call: grace after a deadline, cancellation, and ending its domain.
#include <csignal>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Stopping);

constexpr uint64_t kSoon = 20 * kMillisecond;

void HandleAlarms(const TestDomain& domain) {
  EXPECT_EQ(As(domain.id(), kSetAction, SIGALRM, kHandle).value(), 0U);
}

TEST_P(Stopping, WithGraceSparesADomainThatReturns) {
  TestDomain domain(GetParam());
  HandleAlarms(domain);
  for (int i = 0; i < 3; ++i) {
    ExpectEnd(
        domain.CallWith({kSoon, kHangGuard}, kSpinUntilCaught, {{SIGALRM}}),
        DONKY_TIMEOUT, "time");
    EXPECT_EQ(
        domain.CallWith({kHangGuard, kHangGuard}, kCaught, {{SIGALRM}}).value(),
        0U);
  }
  ExpectEnd(domain.CallWith({kSoon, kHangGuard}, kSleep, {{1'000'000}}),
            DONKY_TIMEOUT, "time");
  EXPECT_TRUE(domain.alive());
}

TEST_P(Stopping, WithGraceEndsOneThatDoesNot) {
  for (const Action action : {kIgnore, kHandle, kHandleForEver}) {
    TestDomain domain(GetParam());
    As(domain.id(), kSetAction, SIGALRM, action).value();
    ExpectEnd(domain.CallWith({kSoon, kSoon}, kSpin), DONKY_TIMEOUT, "time");
    EXPECT_FALSE(domain.alive());
  }
}

TEST_P(Stopping, WithGraceEndsOneThatUsesNoProcessorTime) {
  TestDomain domain(GetParam());
  HandleAlarms(domain);
  ExpectEnd(domain.CallWith({kSoon, kSoon}, kMeet, {{2}}), DONKY_TIMEOUT,
            "time");
  EXPECT_FALSE(domain.alive());
}

TEST_P(Stopping, WaitsForAHostFunction) {
  for (const uint64_t grace : {uint64_t{0}, uint64_t{kHangGuard}}) {
    TestDomain domain(GetParam());
    HandleAlarms(domain);
    donky_cancellation cancellation{};
    domain.host = [&](donky_words* /*words*/) {
      donky_call_cancel(domain.get(), &cancellation);
      Pause();
      EXPECT_TRUE(domain.alive());
    };
    EXPECT_EQ(domain.CallWith({0, grace, &cancellation}, kCallHost).error.code,
              DONKY_TIMEOUT);
    EXPECT_EQ(domain.alive(), grace != 0);
  }
}

TEST_P(Stopping, ByCancellationWorksBeforeOrDuringTheCall) {
  TestDomain domain(GetParam());
  HandleAlarms(domain);
  for (int i = 0; i < 50; ++i) {
    donky_cancellation cancellation{};
    if (i == 0) donky_call_cancel(domain.get(), &cancellation);
    auto call = InBackground([&] {
      return domain.CallWith({0, kHangGuard, &cancellation}, kSpinUntilCaught,
                             {{SIGALRM}});
    });
    usleep(static_cast<useconds_t>(i * i));
    donky_call_cancel(domain.get(), &cancellation);
    EXPECT_EQ(call.get().error.code, DONKY_TIMEOUT);
    ASSERT_TRUE(domain.alive());
  }
}

TEST_P(Stopping, ByCancellationTouchesNoOtherCall) {
  TestDomain domain(GetParam());
  donky_cancellation finished{};
  domain.CallWith({.cancellation = &finished}, kAdd).value();
  Spinner spinner(domain, kSpinInRegisters);
  donky_call_cancel(domain.get(), &finished);
  Pause();
  EXPECT_TRUE(spinner.Advances());
  EXPECT_EQ(spinner.Stop().value(), 0U);
}

TEST_P(Stopping, ByCancellationReachesACallInAChild) {
  TestDomain domain(GetParam(), {.max_objects = 1, .timeout = 0});
  const donky_id child = Do(domain.id(), kChildCreate, 0, kChildLimit);
  const Shared page;
  const donky_words words{{child, kSpinOn, page.With(child)}};
  donky_cancellation cancellation{};
  auto call = InBackground([&] {
    return domain.CallWith({.cancellation = &cancellation}, kDcall, words);
  });
  EXPECT_TRUE(Eventually([&] { return page[1] != 0; }));
  donky_call_cancel(domain.get(), &cancellation);
  EXPECT_TRUE(Eventually([&] { return IsDone(call); }));
  page[0] = 1;
  EXPECT_EQ(call.get().error.code, DONKY_TIMEOUT);
}

TEST_P(Stopping, ADomainFromAnotherThreadFailsItsCallsAndItsWaiters) {
  TestDomain domain(GetParam());
  Spinner spinner(domain);
  auto waiter = InBackground([&] { return domain.Call(kAdd); });
  Pause();
  donky_domain_end(domain.get(), DONKY_LIMIT, "enough");
  const uint64_t turns = spinner.page[1];
  donky_domain_end(domain.get(), DONKY_FAULT, "too late");
  ExpectEnd(spinner.Wait(), DONKY_LIMIT, "enough");
  ExpectEnd(waiter.get(), DONKY_DISPOSED, "enough");
  EXPECT_EQ(spinner.page[1], turns);
  EXPECT_EQ(domain.stats().memory, 0U);
}

TEST_P(Stopping, ADomainIsSafeAtAnyMoment) {
  for (int i = 0; i < 80; ++i) {
    TestDomain domain(GetParam(), {.max_objects = 4});
    auto calls = InBackground([&] {
      const donky_words tasks[] = {{{kSpinInSyscalls}},
                                   {{kSleep, 1}},
                                   {{kCallHost}},
                                   {{kChildCreate, 0, kChildLimit}},
                                   {{kAllocate, kMiB}}};
      const uint64_t* task = tasks[i % 5].word;
      for (;;) {
        const Reply reply =
            domain.Call(static_cast<Entry>(task[0]), {{task[1], task[2]}});
        if (reply.error.code != DONKY_OK) return reply;
      }
    });
    usleep(static_cast<useconds_t>(i * 20));
    donky_domain_end(domain.get(), DONKY_DISPOSED, "enough");
    ExpectEnd(calls.get(), DONKY_DISPOSED, "enough");
  }
}

TEST_P(Stopping, LeavesAHeldContextValidAfterTheHandleHasGone) {
  auto domain = std::make_unique<TestDomain>(GetParam());
  const HeldContext context = domain->Hold();
  domain = nullptr;
  donky_words words{};
  donky_error error{};
  EXPECT_FALSE(donky_call(context.get(), kAdd, &words, nullptr, &error));
  EXPECT_EQ(error.code, DONKY_DISPOSED);
  EXPECT_FALSE(donky_call(context.get(), kAdd, &words, nullptr, nullptr));
  EXPECT_FALSE(donky_bridge_write(context.get(), &words, sizeof words));
}

}  // namespace
}  // namespace donky::test
