// Calls between domains: who may make them, and how they nest and fail.
#include <barrier>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Dcalls);

void Allow(const TestDomain& callee, const TestDomain& caller,
           uint32_t entry = DONKY_EVERY_ENTRY) {
  Do(DONKY_HOST, kDcallAllow, callee.id(), entry, caller.id(), true);
}

TEST_P(Dcalls, GoToTheirRegisteredFunction) {
  EXPECT_EQ(TestDomain(GetParam()).Call(kRegistered).value(), kRegistered);
  TestDomain strict(GetParam(), {.image = "donky-strict-image"});
  const TestDomain caller(GetParam());
  Allow(strict, caller);
  for (const uint32_t entry : {0U, 1U << 20, 999U << 20}) {
    EXPECT_EQ(strict.Call(entry + 1).error.code, DONKY_INVALID);
    EXPECT_EQ(Try(caller.id(), kDcall, strict.id(), entry + 1), DONKY_INVALID);
    EXPECT_EQ(strict.Call(entry).value(), entry);
  }
}

TEST_P(Dcalls, CarrySixWordsEachWay) {
  TestDomain domain(GetParam());
  domain.host = [](donky_words* words) {
    for (uint64_t& word : words->word) word = ~word;
  };
  const Reply reply = As(domain.id(), kCallHost, 0, 1, 2, 3, 4, 5);
  for (uint64_t i = 0; i < DONKY_WORD_COUNT; ++i)
    EXPECT_EQ(reply.words.word[i], ~i);
}

TEST_P(Dcalls, NeedLeaveForTheCallerAndTheEntry) {
  const TestDomain callee(GetParam(), {.max_objects = 1});
  const TestDomain caller(GetParam(), {.max_objects = 1});
  const TestDomain other(GetParam());
  const auto call = [&](const TestDomain& from, Entry entry) {
    return Try(from.id(), kDcall, callee.id(), entry);
  };
  EXPECT_EQ(call(caller, kAdd), DONKY_DENIED);
  EXPECT_EQ(Try(caller.id(), kDcallAllow, callee.id(), kAdd, caller.id(), true),
            DONKY_DENIED);
  Do(callee.id(), kDcallAllow, callee.id(), kAdd, caller.id(), true);
  EXPECT_EQ(call(caller, kAdd), DONKY_OK);
  EXPECT_EQ(call(caller, kSelf), DONKY_DENIED);
  EXPECT_EQ(call(other, kAdd), DONKY_DENIED);
  EXPECT_EQ(Try(callee.id(), kDcall, caller.id(), kAdd), DONKY_DENIED);
  Do(DONKY_HOST, kDcallAllow, callee.id(), kAdd, caller.id(), false);
  EXPECT_EQ(call(caller, kAdd), DONKY_DENIED);

  Allow(callee, other);
  EXPECT_EQ(call(other, kSelf), DONKY_OK);
  Do(DONKY_HOST, kDcallAllow, callee.id(), DONKY_EVERY_ENTRY, other.id(),
     false);
  EXPECT_EQ(call(other, kSelf), DONKY_DENIED);
  EXPECT_EQ(Try(caller.id(), kDcall, kNobody, kAdd), DONKY_DENIED);
}

TEST_P(Dcalls, TellTheCalleeWhoIsCalling) {
  TestDomain callee(GetParam());
  const TestDomain caller(GetParam());
  Allow(callee, caller);
  EXPECT_EQ(Do(callee.id(), kDcall, callee.id(), kCaller), callee.id());
  int inner_calls = 0;
  callee.host = [&](donky_words* /*words*/) {
    EXPECT_EQ(callee.Call(kCaller).value(), DONKY_HOST);
    inner_calls++;
  };
  const donky_words seen =
      As(caller.id(), kDcall, callee.id(), kCaller, true).words;
  EXPECT_EQ(seen.word[1], caller.id());
  EXPECT_EQ(seen.word[2], caller.id());
  EXPECT_EQ(inner_calls, 1);
}

TEST_P(Dcalls, ComeBackToTheSameContext) {
  TestDomain first(GetParam(), {.memory_limit = 32 * kMiB, .max_callers = 2});
  const TestDomain second(GetParam());
  Allow(first, second);
  Allow(second, first);
  const HeldContext context = first.Hold();
  EXPECT_EQ(first.Hold().get(), context.get());
  const donky_words outer = first.Call(kAddresses).words;
  const donky_words inner =
      As(first.id(), kDcall, second.id(), kDcall, first.id(), kAddresses).words;
  EXPECT_EQ(inner.word[2 + 1], outer.word[1]);
  EXPECT_LT(inner.word[2 + 2], outer.word[2]);
  EXPECT_GT(inner.word[2 + 2], outer.word[2] - 64 * kKiB);
}

TEST_P(Dcalls, NestBetweenDomainsUpToALimit) {
  const TestDomain ping(GetParam());
  const TestDomain pong(GetParam());
  Allow(ping, pong);
  Allow(pong, ping);
  As(ping.id(), kSetNext, pong.id()).value();
  As(pong.id(), kSetNext, ping.id()).value();
  const Reply deep = As(ping.id(), kRelay, 100'000);
  // Each context takes 512.
  EXPECT_EQ(deep.value() + 1, 2 * 512U);
  EXPECT_EQ(deep.words.word[1], DONKY_LIMIT);
  EXPECT_EQ(As(pong.id(), kRelay, 10).value(), 10U);
}

TEST_P(Dcalls, TellACallingDomainOnlyTheCodeOfAFailure) {
  const TestDomain caller(GetParam());
  const auto failure = [&](Entry entry, uint64_t word) {
    const TestDomain callee(GetParam());
    Allow(callee, caller);
    EXPECT_EQ(Try(caller.id(), kDcall, callee.id(), entry, word), DONKY_FAULT);
    return As(caller.id(), kLastError).words;
  };
  const donky_words read = failure(kRead, 0x1234);
  EXPECT_EQ(read.word[1], DONKY_ACCESS_NONE);
  EXPECT_EQ(read.word[2], 0U);
  EXPECT_EQ(read.word[3], failure(kCrash, kAbort).word[3]);
}

TEST_P(Dcalls, ThroughADomainThatEndsFailAsControlReturnsToIt) {
  TestDomain outer(GetParam());
  TestDomain middle(GetParam());
  TestDomain inner(GetParam());
  Allow(middle, outer);
  Allow(inner, middle);
  inner.host = [&](donky_words* /*words*/) {
    donky_domain_end(middle.get(), DONKY_LIMIT, "enough");
    EXPECT_EQ(outer.Call(kAdd, {{1, 2}}).value(), 3U);
    EXPECT_EQ(middle.Call(kAdd).error.code, DONKY_DISPOSED);
  };
  EXPECT_EQ(Try(outer.id(), kDcall, middle.id(), kDcall, inner.id(), kCallHost),
            DONKY_LIMIT);
  EXPECT_TRUE(outer.alive());
  EXPECT_EQ(inner.Call(kAdd, {{1, 2}}).value(), 3U);
}

TEST_P(Dcalls, FailEveryFrameOfADomainThatFaultsInAnInnerOne) {
  TestDomain twice(GetParam());
  TestDomain between(GetParam());
  Allow(twice, between);
  Allow(between, twice);
  ExpectFault(
      As(twice.id(), kDcall, between.id(), kDcall, twice.id(), kRead, 8),
      DONKY_ACCESS_READ, 8);
  EXPECT_EQ(As(between.id(), kLastError).value(), DONKY_FAULT);
}

TEST_P(Dcalls, HaveTheCalleesOwnTimeLimit) {
  const TestDomain caller(GetParam());
  const TestDomain callee(GetParam(), {.timeout = kSecond});
  Allow(callee, caller);
  EXPECT_EQ(Try(caller.id(), kDcall, callee.id(), kSpin), DONKY_TIMEOUT);
  EXPECT_FALSE(callee.alive());
}

TEST_P(Dcalls, OtherwiseHaveWhatIsLeftOfTheCallers) {
  TestDomain caller(GetParam());
  const TestDomain callee(GetParam(), {.timeout = 0});
  Allow(callee, caller);
  ExpectEnd(caller.Call(kDcall, {{callee.id(), kSpin}}, 300 * kMillisecond),
            DONKY_TIMEOUT, "time");
  EXPECT_FALSE(callee.alive());
}

TEST_P(Dcalls, CannotExtendADeadlineByComingBackIn) {
  TestDomain domain(GetParam(), {.timeout = 10 * kHangGuard});
  const Nanos start = Now();
  ExpectEnd(domain.Call(kDcall, {{domain.id(), kSpin}}, 50 * kMillisecond),
            DONKY_TIMEOUT, "time");
  EXPECT_LT(Now() - start, kHangGuard);
}

TEST_P(Dcalls, WaitForABusyDomain) {
  TestDomain domain(GetParam());
  Spinner spinner(domain);
  auto second = InBackground([&] { return domain.Call(kAdd, {{1, 2}}); });
  Pause();
  EXPECT_FALSE(IsDone(second));
  spinner.Stop().value();
  EXPECT_EQ(second.get().value(), 3U);
}

TEST_P(Dcalls, ThatWouldDeadlockFailOneOfTheThreads) {
  TestDomain left(GetParam());
  TestDomain right(GetParam());
  Allow(left, right);
  Allow(right, left);
  std::barrier both_held(2);
  const auto cross = [&](TestDomain& from, const TestDomain& to) {
    return InBackground([&] {
      const HeldContext context = from.Hold();
      both_held.arrive_and_wait();
      return from.Call(kDcall, {{to.id(), kAdd}});
    });
  };
  for (int i = 0; i < 20; ++i) {
    auto first = cross(left, right);
    auto second = cross(right, left);
    const uint64_t codes[] = {first.get().value(), second.get().value()};
    EXPECT_EQ(std::min(codes[0], codes[1]), DONKY_OK);
    EXPECT_EQ(std::max(codes[0], codes[1]), DONKY_BUSY);
  }
}

TEST_P(Dcalls, HaveABridgeForTheirData) {
  TestDomain domain(GetParam());
  const HeldContext context = domain.Hold();
  const uint64_t last =
      domain.Call(kBridge).value() + DONKY_BRIDGE_DATA_SIZE - 8;
  std::vector<uint64_t> data(DONKY_BRIDGE_DATA_SIZE / 8 + 1, 7);
  EXPECT_FALSE(donky_bridge_write(context.get(), data.data(),
                                  DONKY_BRIDGE_DATA_SIZE + 1));
  EXPECT_FALSE(donky_bridge_read(context.get(), data.data(),
                                 DONKY_BRIDGE_DATA_SIZE + 1));
  ASSERT_TRUE(
      donky_bridge_write(context.get(), data.data(), DONKY_BRIDGE_DATA_SIZE));
  EXPECT_EQ(domain.Call(kRead, {{last}}).value(), 7U);
  domain.Call(kWrite, {{last, 8}}).value();
  ASSERT_TRUE(
      donky_bridge_read(context.get(), data.data(), DONKY_BRIDGE_DATA_SIZE));
  EXPECT_EQ(data.end()[-2], 8U);
  ExpectFault(TestDomain(GetParam()).Call(kRead, {{last}}), DONKY_ACCESS_READ,
              last);
}

}  // namespace
}  // namespace donky::test
