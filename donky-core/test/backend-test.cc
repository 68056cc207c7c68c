// Calls, faults, timeouts and the life of a domain, on every backend.
#include <sys/mman.h>

#include <atomic>
#include <thread>

#include "donky-core/test/fixture.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Domains);
BACKEND_SUITE(HostIsClosed, {"keys", "spaces", "riscv"});
BACKEND_SUITE(Keys, {"keys"});
BACKEND_SUITE(Pages, {"pages"});

template <typename T>
uint64_t AddressOf(T* pointer) {
  return reinterpret_cast<uint64_t>(pointer);
}

size_t CountFreeKeys() {
  std::vector<int> keys;
  for (int key = 0; (key = pkey_alloc(0, PKEY_DISABLE_ACCESS)) >= 0;) {
    keys.push_back(key);
  }
  for (const int key : keys) pkey_free(key);
  return keys.size();
}

TEST_P(Domains, HaveTheirOwnDataAndTls) {
  TestDomain first(GetParam());
  TestDomain second(GetParam());
  const donky_words ours = first.Call(kAddresses).words;
  const donky_words theirs = second.Call(kAddresses).words;
  first.Call(kWrite, {{ours.word[0], 1}}).value();
  first.Call(kWrite, {{ours.word[1], 2}}).value();
  EXPECT_EQ(second.Call(kRead, {{theirs.word[0]}}).value(), 1234U);
  EXPECT_EQ(second.Call(kRead, {{theirs.word[1]}}).value(), 5678U);
  EXPECT_EQ(first.Call(kRead, {{ours.word[0]}}).value(), 1U);
  EXPECT_EQ(first.Call(kRead, {{ours.word[1]}}).value(), 2U);
}

TEST_P(Domains, CannotReachANeighboursDataTlsStackOrCode) {
  TestDomain victim(GetParam());
  const donky_words places = victim.Call(kAddresses).words;
  for (int i = 0; i < 4; ++i) {
    const uint64_t address = places.word[i];
    victim.Call(kRead, {{address}}).value();
    ExpectFault(TestDomain(GetParam()).Call(kRead, {{address}}),
                DONKY_ACCESS_READ, address);
    ExpectFault(TestDomain(GetParam()).Call(kWrite, {{address}}),
                DONKY_ACCESS_WRITE, address);
  }
  EXPECT_EQ(victim.Call(kRead, {{places.word[0]}}).value(), 1234U);
}

TEST_P(Domains, CannotReachTheDomainThatCalledThem) {
  TestDomain outer(GetParam());
  const uint64_t address = outer.AddressOfGlobal();
  outer.host = [&](donky_words* words) {
    ExpectFault(TestDomain(GetParam()).Call(kRead, {{address}}),
                DONKY_ACCESS_READ, address);
    words->word[0] = 7;
  };
  EXPECT_EQ(outer.Call(kCallHost).value(), 7U);
}

TEST_P(Domains, CannotWriteTheirCodeOrRunTheirData) {
  TestDomain writer(GetParam());
  const uint64_t code = writer.Call(kAddresses).words.word[3];
  ExpectFault(writer.Call(kWrite, {{code}}), DONKY_ACCESS_WRITE, code);
  TestDomain runner(GetParam());
  const uint64_t data = runner.AddressOfGlobal();
  ExpectFault(runner.Call(kExecute, {{data}}), DONKY_ACCESS_EXECUTE, data);
}

TEST_P(HostIsClosed, ToReadsAndWrites) {
  static volatile uint64_t global = 1;
  static thread_local volatile uint64_t local = 1;
  volatile uint64_t stack = 1;
  const auto heap = std::make_unique<uint64_t>(1);
  for (const uint64_t address : {AddressOf(&global), AddressOf(&local),
                                 AddressOf(&stack), AddressOf(heap.get())}) {
    ExpectFault(TestDomain(GetParam()).Call(kRead, {{address}}),
                DONKY_ACCESS_READ, address);
    ExpectFault(TestDomain(GetParam()).Call(kWrite, {{address, 2}}),
                DONKY_ACCESS_WRITE, address);
  }
  EXPECT_EQ(global + local + stack + *heap, 4U);
}

TEST_P(Pages, LeaveTheHostOpen) {
  volatile uint64_t stack = 1;
  TestDomain(GetParam()).Call(kWrite, {{AddressOf(&stack), 2}}).value();
  EXPECT_EQ(stack, 2U);
}

TEST_P(Domains, EndAloneOnEveryKindOfCrash) {
  TestDomain bystander(GetParam());
  const auto crash = [&](Crash how) {
    return TestDomain(GetParam()).Call(kCrash, {{how}});
  };
  ExpectEnd(crash(kIllegal), DONKY_FAULT, "SIGILL");
  ExpectEnd(crash(kBreakpoint), DONKY_FAULT, "SIGTRAP");
  ExpectEnd(crash(kOverflow), DONKY_FAULT, "tried to write");
  const Reply aborted = crash(kAbort);
  ExpectEnd(aborted, DONKY_FAULT, "SIGABRT");
  ExpectEnd(aborted, DONKY_FAULT, "my last [31mwords");
#ifdef __x86_64__
  ExpectEnd(crash(kDivide), DONKY_FAULT, "SIGFPE");
  ExpectEnd(TestDomain(GetParam()).Call(kRead, {{uint64_t{1} << 63}}),
            DONKY_FAULT, "crashed (SIGSEGV)");
#endif
  EXPECT_EQ(bystander.Call(kAdd, {{1, 2}}).value(), 3U);
}

TEST_P(Domains, TimeOut) {
  for (const Entry entry : {kSpin, kSpinInSyscalls}) {
    TestDomain domain(GetParam());
    constexpr Nanos kLimit = 30 * kMillisecond;
    const Nanos start = Now();
    ExpectEnd(domain.Call(entry, {}, kLimit), DONKY_TIMEOUT, "time");
    EXPECT_GE(Now() - start, kLimit);
    ExpectEnd(domain.Call(kAdd), DONKY_DISPOSED, "ended earlier: ran past");
  }
}

TEST_P(Domains, DoNotInheritAFinishedCallsDeadline) {
  TestDomain domain(GetParam());
  domain.Call(kAdd, {}, 300 * kMillisecond).value();
  domain.Call(kClock, {{400}}).value();
}

TEST_P(Domains, KeepTheEarliestDeadlineAndFailEveryFrame) {
  TestDomain domain(GetParam());
  domain.host = [&](donky_words* /*words*/) {
    ExpectEnd(domain.Call(kSpin, {}, 0), DONKY_TIMEOUT, "time");
  };
  ExpectEnd(domain.Call(kCallHost, {}, 300 * kMillisecond), DONKY_TIMEOUT,
            "time");
}

TEST_P(Domains, NestUpToALimit) {
  TestDomain domain(GetParam());
  domain.host = [&](donky_words* words) {
    const Reply reply = domain.Call(kCallHost, {{words->word[0] + 1}});
    if (reply.error.code != DONKY_LIMIT) words->word[0] = reply.value();
  };
  EXPECT_EQ(domain.Call(kCallHost, {{1}}).value(), 512U);
}

TEST_P(Domains, CanBeEndedFromAHostCall) {
  TestDomain domain(GetParam());
  const HeldContext context = domain.Hold();
  domain.host = [&](donky_words* /*words*/) {
    donky_domain_end(domain.get(), DONKY_DISPOSED, "enough");
  };
  ExpectEnd(domain.Call(kCallHost), DONKY_DISPOSED, "enough");
  char byte = 0;
  EXPECT_FALSE(donky_bridge_read(context.get(), &byte, 1));
}

TEST_P(Domains, MoveBetweenThreadsThatEnd) {
  TestDomain domain(GetParam());
  const uint64_t local = domain.Call(kAddresses).words.word[1];
  // More threads than there are slots for at once.
  for (uint64_t i = 0; i < 1100; ++i) {
    std::thread([&] {
      EXPECT_EQ(domain.Call(kRead, {{local}}).value(), 5678 + i);
      domain.Call(kWrite, {{local, 5679 + i}}).value();
    }).join();
  }
}

TEST_P(Domains, OutnumberKeysOnManyThreads) {
  std::vector<std::thread> threads;
  threads.reserve(20);
  for (uint64_t t = 0; t < 20; ++t) {
    threads.emplace_back([t] {
      TestDomain domain(GetParam());
      const uint64_t address = domain.AddressOfGlobal();
      for (uint64_t i = 0; i < 20; ++i) {
        domain.Call(kWrite, {{address, 100 * t + i}}).value();
        domain.Call(kClock, {{1}}).value();
        EXPECT_EQ(domain.Call(kRead, {{address}}).value(), 100 * t + i);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_P(Domains, CannotReachOneThatWasEvicted) {
  std::vector<std::unique_ptr<TestDomain>> domains;
  std::vector<uint64_t> addresses;
  for (int i = 0; i < 32; ++i) {
    domains.push_back(std::make_unique<TestDomain>(GetParam()));
    addresses.push_back(domains.back()->AddressOfGlobal());
  }
  // Every key has been reused by now. The attackers' own keys were others' too.
  for (const uint64_t address : addresses) {
    ExpectFault(TestDomain(GetParam()).Call(kRead, {{address}}),
                DONKY_ACCESS_READ, address);
  }
  for (size_t i = 0; i < domains.size(); ++i) {
    EXPECT_EQ(domains[i]->Call(kRead, {{addresses[i]}}).value(), 1234U);
  }
}

TEST_P(Domains, AreNotTimedOutByANeighbourThatHangs) {
  TestDomain patient(GetParam());
  TestDomain hog(GetParam());
  std::atomic<bool> done = false;
  std::thread thread([&] {
    ExpectEnd(hog.Call(kSpin, {}, 1500 * kMillisecond), DONKY_TIMEOUT, "time");
    done = true;
  });
  while (!done) {
    EXPECT_EQ(patient.Call(kAdd, {{1, 2}}, 700 * kMillisecond).value(), 3U);
  }
  thread.join();
}

TEST_P(Domains, LeaveNoMappingKeyOrDescriptorBehind) {
  TestDomain(GetParam()).Call(kAdd).value();
  const size_t mappings = CountMappings();
  const size_t descriptors = CountDescriptors();
  const size_t keys = CountFreeKeys();
  for (int i = 0; i < 200; ++i) {
    TestDomain(GetParam()).Call(i % 2 == 0 ? kAdd : kCrash);
  }
  EXPECT_EQ(CountMappings(), mappings);
  EXPECT_EQ(CountDescriptors(), descriptors);
  EXPECT_EQ(CountFreeKeys(), keys);
}

TEST_P(Keys, RunningOutOfThemIsAnError) {
  TestDomain evicted(GetParam());
  for (std::vector<std::unique_ptr<TestDomain>> others; others.size() < 16;) {
    others.push_back(std::make_unique<TestDomain>(GetParam()));
  }
  std::vector<int> taken;
  for (int key = 0; (key = pkey_alloc(0, 0)) >= 0;) taken.push_back(key);
  ExpectEnd(evicted.Call(kAdd), DONKY_LIMIT, "protection key");
  for (const int key : taken) pkey_free(key);
}

TEST_P(Keys, TheHostsRightsAreRestored) {
  TestDomain domain(GetParam());
  const int key = pkey_alloc(0, PKEY_DISABLE_WRITE);
  ASSERT_GE(key, 0);
  domain.Call(kAdd).value();
  EXPECT_EQ(pkey_get(key), PKEY_DISABLE_WRITE);
  pkey_set(key, 0);
  domain.Call(kCrash, {{kIllegal}});
  EXPECT_EQ(pkey_get(key), 0);
  pkey_free(key);
}

TEST_P(Domains, HaveAClockThatFollowsTheHostsAndRarelyAsks) {
  TestDomain domain(GetParam());
  const Nanos before = Now();
  const Reply reply = domain.Call(kClock, {{200}});
  EXPECT_GE(reply.result(), before);
  EXPECT_LE(static_cast<Nanos>(reply.words.word[1]), Now() + 20 * kMillisecond);
  EXPECT_LT(domain.stats().syscalls, reply.words.word[2] / 10);
}

}  // namespace
}  // namespace donky::test
