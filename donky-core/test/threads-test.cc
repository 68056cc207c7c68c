// Several contexts in one domain: its own threads, and those of its callers.
#include <sys/syscall.h>

#include <csignal>
#include <set>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Threads);

Options Threaded(uint32_t threads, uint32_t callers = 1) {
  return {.memory_limit = 64 * kMiB,
          .max_callers = callers,
          .max_threads = threads};
}

uint64_t Start(const TestDomain& domain, Entry entry, auto... words) {
  return Do(domain.id(), kStartThread, entry, words...);
}

Reply Join(const TestDomain& domain, uint64_t thread) {
  return As(domain.id(), kJoinThread, thread);
}

TEST_P(Threads, HaveTheirOwnIdsAndTls) {
  TestDomain domain(GetParam(), Threaded(3));
  const uint64_t threads[] = {Start(domain, kMeet, 4), Start(domain, kMeet, 4),
                              Start(domain, kMeet, 4)};
  const Reply own = domain.Call(kMeet, {{4}});
  std::set ids{own.value()};
  std::set locals{own.words.word[1]};
  for (const uint64_t thread : threads) {
    const Reply reply = Join(domain, thread);
    ids.insert(reply.value());
    locals.insert(reply.words.word[1]);
  }
  EXPECT_EQ(ids.size(), 4U);
  EXPECT_EQ(locals.size(), 4U);
}

TEST_P(Threads, ExcludeEachOtherWithAMutex) {
  TestDomain domain(GetParam(), Threaded(3));
  const uint64_t threads[] = {Start(domain, kCount, 1000),
                              Start(domain, kCount, 1000),
                              Start(domain, kCount, 1000)};
  domain.Call(kCount, {{1000}}).value();
  for (const uint64_t thread : threads) Join(domain, thread).value();
  EXPECT_EQ(domain.Call(kCount, {{0}}).value(), 4000U);
}

TEST_P(Threads, LoseNoWakeOfAConditionVariable) {
  TestDomain domain(GetParam(), Threaded(1));
  const uint64_t thread = Start(domain, kTakeTurns, 1, 500);
  EXPECT_EQ(domain.Call(kTakeTurns, {{0, 500}}).value(), 999U);
  EXPECT_EQ(Join(domain, thread).value(), 1000U);
}

TEST_P(Threads, SleepAndWaitForAsLongAsTheyAsk) {
  TestDomain domain(GetParam());
  const Nanos start = Now();
  EXPECT_EQ(domain.Call(kSleep, {{30}}).value(), 0U);
  EXPECT_EQ(domain.Call(kWaitFor, {{30}}).result(), ETIMEDOUT);
  EXPECT_GE(Now() - start, 50 * kMillisecond);
  EXPECT_EQ(As(domain.id(), kSyscall, SYS_sched_yield).result(), 0);
}

TEST_P(Threads, ThatWaitStillTimeOut) {
  for (const Entry entry : {kSleep, kWaitFor, kMeet}) {
    ExpectEnd(
        TestDomain(GetParam()).Call(entry, {{1'000'000}}, 30 * kMillisecond),
        DONKY_TIMEOUT, "time");
  }
}

TEST_P(Threads, AreLimitedByMaxThreads) {
  const TestDomain alone(GetParam(), Threaded(0));
  EXPECT_EQ(As(alone.id(), kStartThread, kAdd).result(), EPERM);

  TestDomain domain(GetParam(), Threaded(2));
  const uint64_t threads[] = {Start(domain, kMeet, 3), Start(domain, kMeet, 3)};
  EXPECT_EQ(As(domain.id(), kStartThread, kAdd).result(), EAGAIN);
  domain.Call(kMeet, {{3}}).value();
  for (const uint64_t thread : threads) Join(domain, thread).value();
  EXPECT_EQ(Join(domain, Start(domain, kAdd, 1, 2)).value(), 3U);
}

TEST_P(Threads, CannotTakeTheContextsOfCallers) {
  TestDomain domain(GetParam(), Threaded(1, 3));
  Start(domain, kSleep, 1'000'000);
  EXPECT_EQ(As(domain.id(), kStartThread, kSleep, 1'000'000).result(), EAGAIN);
}

TEST_P(Threads, ServeUpToMaxCallersAtOnce) {
  TestDomain domain(GetParam(), Threaded(0, 4));
  std::vector<std::future<Reply>> calls(4);
  for (auto& call : calls)
    call = InBackground([&] { return domain.Call(kMeet, {{4}}); });
  std::set<uint64_t> ids;
  for (auto& call : calls) ids.insert(call.get().value());
  EXPECT_EQ(ids.size(), 4U);

  const Spinner busy[] = {Spinner(domain), Spinner(domain), Spinner(domain)};
  Spinner last(domain);
  auto extra = InBackground([&] { return domain.Call(kMeet, {{1}}); });
  Pause();
  EXPECT_FALSE(IsDone(extra));
  last.Stop().value();
  EXPECT_TRUE(ids.contains(extra.get().value()));
}

TEST_P(Threads, ForFurtherCallersStartWithinTheDomainsTimeLimit) {
  // With no room for a second context, each call first asks for one.
  const uint64_t limit = TestDomain(GetParam()).stats().memory + 512 * kKiB;
  TestDomain domain(
      GetParam(),
      {.memory_limit = limit, .max_callers = 2, .timeout = kSecond});
  As(domain.id(), kSetAction, SIGUSR1, kHandleForEver).value();
  Do(DONKY_HOST, kDomainSignal, domain.id(), SIGUSR1);
  const Nanos start = Now();
  ExpectEnd(domain.Call(kAdd), DONKY_TIMEOUT, "time");
  EXPECT_LT(Now() - start, 10 * kSecond);
}

TEST_P(Threads, HaveLeftTheHostsFunctionsWhenTheirDomainHasBeenDestroyed) {
  std::atomic<int> inside = 0;
  std::atomic<bool> may_leave = false;
  const auto linger = [&](auto...) {
    inside++;
    EXPECT_TRUE(Eventually([&] { return may_leave.load(); }));
    inside--;
    return false;
  };
  const donky_filter filter{
      .decide = [](void* user,
                   const donky_syscall_request* request) -> int64_t {
        // libc makes others as it starts.
        if (request->number == SYS_getppid) {
          (*static_cast<decltype(linger)*>(user))();
        }
        return -EPERM;
      },
      .user = const_cast<void*>(static_cast<const void*>(&linger))};
  const donky_words tasks[] = {
      {{kCallHost}}, {{kRead, 8}}, {{kSyscall, SYS_getppid}}};
  for (const donky_words& task : tasks) {
    may_leave = false;
    auto domain = std::make_unique<TestDomain>(
        GetParam(), Options{.memory_limit = 32 * kMiB,
                            .max_threads = 1,
                            .filter = &filter,
                            .on_fault = linger});
    domain->host = linger;
    Do(domain->id(), kStartThread, task.word[0], task.word[1]);
    ASSERT_TRUE(Eventually([&] { return inside == 1; }));
    auto destroyed = InBackground([&] {
      domain = nullptr;
      EXPECT_EQ(inside, 0);
      return Reply{};
    });
    Pause();
    may_leave = true;
    destroyed.wait();
  }
}

TEST_P(Threads, CanDestroyTheirOwnDomainFromAHostFunction) {
  TestDomain domain(GetParam(), Threaded(1));
  std::atomic<bool> started = false;
  std::atomic<bool> destroyed = false;
  domain.host = [&](donky_words* /*words*/) {
    EXPECT_TRUE(Eventually([&] { return started.load(); }));
    domain.Destroy();
    destroyed = true;
  };
  const size_t threads = CountThreads();
  Start(domain, kCallHost);
  started = true;
  EXPECT_TRUE(
      Eventually([&] { return destroyed && CountThreads() <= threads; }));
}

TEST_P(Threads, RunBetweenCallsAndCanCallOut) {
  TestDomain domain(GetParam(), Threaded(1));
  const TestDomain other(GetParam());
  Do(DONKY_HOST, kDcallAllow, other.id(), kCaller, domain.id(), true);
  std::atomic<uint64_t> heard = 0;
  domain.host = [&](donky_words* words) { heard = words->word[0]++; };
  const uint64_t thread = Start(domain, kCallHost, 7);
  EXPECT_TRUE(Eventually([&] { return heard == 7; }));
  EXPECT_EQ(Join(domain, thread).value(), 8U);
  EXPECT_EQ(
      Join(domain, Start(domain, kDcall, other.id(), kCaller)).words.word[1],
      domain.id());
}

TEST_P(Threads, AreAsConfinedAsTheFirstAndEndTheDomain) {
  TestDomain victim(GetParam());
  TestDomain domain(GetParam(), Threaded(2, 2));
  EXPECT_EQ(Join(domain, Start(domain, kSyscall, SYS_getppid)).result(),
            -EPERM);
  const uint64_t address = victim.AddressOfGlobal();
  Start(domain, kSpin);
  Spinner caller(domain);
  // The thread may fault before this returns.
  As(domain.id(), kStartThread, kRead, address);
  ExpectFault(caller.Wait(), DONKY_ACCESS_READ, address);
  EXPECT_EQ(victim.Call(kRead, {{address}}).value(), 1234U);
}

TEST_P(Threads, TurnOverWithoutLeaks) {
  TestDomain domain(GetParam(), Threaded(1));
  const auto turn_over = [&](uint64_t times) {
    for (uint64_t i = 0; i < times && !HasFailure(); ++i) {
      EXPECT_EQ(Join(domain, Start(domain, kAdd, i, 1)).value(), i + 1);
    }
  };
  turn_over(10);
  const uint64_t memory = domain.stats().memory;
  const size_t descriptors = CountDescriptors();
  const size_t mappings = CountMappings();
  const size_t threads = CountThreads();
  turn_over(200);
  // A thread's context may outlast the join.
  EXPECT_TRUE(Eventually([&] { return domain.stats().memory <= memory; }));
  EXPECT_EQ(CountDescriptors(), descriptors);
  EXPECT_TRUE(Eventually([&] { return CountThreads() <= threads; }));
  // libc keeps some stacks and heaps for the next threads.
  EXPECT_LT(CountMappings(), mappings + 40);
}

TEST_P(Threads, EndWithTheirDomainWhateverTheyAreDoing) {
  TestDomain(GetParam()).Call(kSpin, {}, kMillisecond);
  const size_t descriptors = CountDescriptors();
  const size_t threads = CountThreads();
  const Shared page;
  for (int i = 0; i < 5; ++i) {
    const TestDomain domain(GetParam(), Threaded(4));
    Start(domain, kSpinOn, page.With(domain.id()));
    Start(domain, kSpinInSyscalls);
    Start(domain, kSleep, 1'000'000);
    Start(domain, kMeet, 2);
  }
  const uint64_t turns = page[1];
  EXPECT_TRUE(Eventually([&] { return CountThreads() <= threads; }));
  EXPECT_LE(CountDescriptors(), descriptors + 1);
  EXPECT_EQ(page[1], turns);
}

}  // namespace
}  // namespace donky::test
