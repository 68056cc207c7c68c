// More domains than keys. `pages` has room for one, and `spaces` and `riscv`
// evict nobody.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <deque>
#include <random>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(ManyDomains);
BACKEND_SUITE(InProcessEviction, {"keys", "pages"});
BACKEND_SUITE(KeyedEviction, {"keys"});

// x86 has 16.
constexpr size_t kMoreThanKeys = 20;

bool Evicts(const std::string& isolation) {
  return isolation == "keys" || isolation == "pages";
}

std::deque<TestDomain> Create(const std::string& isolation, size_t count) {
  std::deque<TestDomain> domains;
  while (domains.size() < count) domains.emplace_back(isolation);
  return domains;
}

TEST_P(ManyDomains, AnswerInRandomOrderAndReachNoNeighbour) {
  constexpr size_t kCount = 64;
  std::deque<TestDomain> domains = Create(GetParam(), kCount);
  const Shared shared;
  std::vector<uint64_t> globals;
  std::vector<uint64_t> views;
  for (TestDomain& domain : domains) {
    globals.push_back(domain.AddressOfGlobal());
    views.push_back(shared.With(domain.id()));
  }
  std::vector<uint64_t> values(kCount, 1234);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (size_t step = 0, last = 0; step < 500 && !HasFailure(); ++step) {
    const size_t i = random() % kCount;
    const donky_id id = domains[i].id();
    EXPECT_EQ(As(id, kRead, globals[i]).value(), values[i]);
    As(id, kWrite, globals[i], values[i] = step).value();
    // The one that has just run, and any other.
    for (const size_t other : {std::exchange(last, i), random() % kCount}) {
      EXPECT_EQ(Probe(id, (step % 2 == 0 ? globals : views)[other]),
                other == i ? kReadWrite : 0);
    }
  }
  uint64_t evictions = 0;
  for (const TestDomain& domain : domains)
    evictions += domain.stats().evictions;
  EXPECT_EQ(evictions != 0, Evicts(GetParam()));
}

TEST_P(ManyDomains, MissNoChangeOfRightsWhileEvicted) {
  const TestDomain domain(GetParam());
  const Shared shared;
  const uint64_t address = shared.With(domain.id());
  std::deque<TestDomain> others = Create(GetParam(), kMoreThanKeys);
  for (const unsigned rights : {unsigned{DONKY_READ}, 0U, kReadWrite}) {
    for (TestDomain& other : others) other.Call(kAdd).value();
    Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), rights);
    EXPECT_EQ(Probe(others.back().id(), address), 0U);
    EXPECT_EQ(Probe(domain.id(), address), rights);
  }
}

TEST_P(ManyDomains, ThatAreAllBusyAllMakeProgress) {
  std::deque<TestDomain> domains = Create(GetParam(), kMoreThanKeys);
  const std::deque<Shared> pages(kMoreThanKeys);
  std::vector<uint64_t> addresses;
  for (size_t i = 0; i < kMoreThanKeys; ++i)
    addresses.push_back(pages[i].With(domains[i].id()));
  std::vector<std::future<Reply>> calls;
  for (size_t i = 0; i < kMoreThanKeys; ++i) {
    calls.push_back(InBackground([&, i] {
      return domains[i].Call(kSpinInRegisters, {{addresses[i]}});
    }));
  }
  for (int round = 0; round < 2; ++round) {
    std::vector<uint64_t> turns;
    for (const Shared& page : pages) turns.push_back(uint64_t{page[1]});
    for (size_t i = 0; i < kMoreThanKeys; ++i) {
      EXPECT_TRUE(Eventually([&] { return pages[i][1] != turns[i]; }));
    }
  }
  for (const Shared& page : pages) page[0] = 1;
  for (auto& call : calls) EXPECT_EQ(call.get().value(), 0U);
}

TEST_P(ManyDomains, AreNotStarvedByOneWhoseThreadsSpin) {
  const TestDomain hog(GetParam(),
                       {.memory_limit = 32 * kMiB, .max_threads = 2});
  for (const Entry entry : {kSpin, kSpinInSyscalls})
    Do(hog.id(), kStartThread, entry);
  TestDomain patient(GetParam());
  for (uint64_t i = 0; i < 5; ++i) {
    EXPECT_EQ(patient.Call(kAdd, {{i, 1}}).value(), i + 1);
    Pause();
  }
  EXPECT_TRUE(hog.alive());
}

// In a queue by order of arrival, each call would wait for a turn of every
// spinner that waits, and so for about as many evictions.
TEST_P(InProcessEviction, LetsAQuietDomainKeepItsSlotBesideSpinners) {
  constexpr uint64_t kCalls = 200;
  TestDomain quiet(GetParam());
  std::deque<TestDomain> spinners = Create(GetParam(), kMoreThanKeys);
  std::vector<std::future<Reply>> calls;
  calls.reserve(spinners.size());
  for (TestDomain& spinner : spinners) {
    calls.push_back(InBackground([&] { return spinner.Call(kSpin); }));
  }
  const auto evictions = [&] {
    uint64_t sum = 0;
    for (const TestDomain& spinner : spinners) sum += spinner.stats().evictions;
    return sum;
  };
  ASSERT_TRUE(Eventually([&] { return evictions() > 3 * kMoreThanKeys; }));
  const uint64_t before = evictions();
  for (uint64_t i = 0; i < kCalls; ++i) quiet.Call(kCallHost).value();
  EXPECT_LT(evictions() - before, kCalls);
  for (const TestDomain& spinner : spinners) {
    donky_domain_end(spinner.get(), DONKY_DISPOSED, "has spun enough");
  }
}

TEST_P(ManyDomains, NestDeeperThanThereAreKeysOnSeveralThreads) {
  // Each thread has a ring of its own, and between them they want every key.
  const auto go_round = [] {
    const std::deque<TestDomain> ring = Create(GetParam(), kMoreThanKeys);
    const TestDomain* caller = &ring.back();
    for (const TestDomain& callee : ring) {
      Do(DONKY_HOST, kDcallAllow, callee.id(), kRelay, caller->id(), true);
      As(std::exchange(caller, &callee)->id(), kSetNext, callee.id()).value();
    }
    return As(ring.front().id(), kRelay, 5 * kMoreThanKeys);
  };
  std::future<Reply> calls[] = {InBackground(go_round), InBackground(go_round),
                                InBackground(go_round)};
  for (auto& call : calls) EXPECT_EQ(call.get().value(), 5 * kMoreThanKeys);
}

TEST_P(ManyDomains, EvictAPinnedOneOnlyIfThereIsNoOther) {
  TestDomain pinned(GetParam());
  Do(DONKY_HOST, kDomainPin, pinned.id(), true);
  std::deque<TestDomain> others = Create(GetParam(), kMoreThanKeys);
  EXPECT_EQ(pinned.stats().evictions, GetParam() == "pages" ? 1U : 0U);
  for (TestDomain& other : others) Do(DONKY_HOST, kDomainPin, other.id(), true);
  for (TestDomain& other : others) other.Call(kAdd).value();
  EXPECT_EQ(pinned.stats().evictions, Evicts(GetParam()) ? 1U : 0U);
}

TEST_P(KeyedEviction, TakesTheLeastRecentlyUsed) {
  TestDomain hot(GetParam());
  const TestDomain cold(GetParam());
  const TestDomain unpinned(GetParam());
  Do(DONKY_HOST, kDomainPin, unpinned.id(), true);
  Do(DONKY_HOST, kDomainPin, unpinned.id(), false);
  std::deque<TestDomain> others;
  while (others.size() < kMoreThanKeys) {
    hot.Call(kAdd).value();
    others.emplace_back(GetParam());
    EXPECT_GE(cold.stats().evictions, others.front().stats().evictions);
  }
  EXPECT_EQ(hot.stats().evictions, 0U);
  EXPECT_EQ(cold.stats().evictions, 1U);
  EXPECT_EQ(unpinned.stats().evictions, 1U);
}

// See backends/in-process/working-set.h.
TEST_P(KeyedEviction, GivesBackEveryPageThatIsTouched) {
  constexpr uint64_t kChunks = 100;
  constexpr uint64_t kChunk = 64 * kKiB;
  TestDomain domain(GetParam(), {.max_threads = 1});
  std::deque<TestDomain> others = Create(GetParam(), kMoreThanKeys);
  const uint64_t base = MapPages(domain.id(), kChunks * kChunk, kReadWrite);
  std::vector<uint64_t> values(kChunks);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (uint64_t step = 1; step < 140 && !HasFailure(); ++step) {
    for (TestDomain& other : others) other.Call(kAdd).value();
    const uint64_t i = random() % kChunks;
    const uint64_t address = base + i * kChunk;
    EXPECT_EQ(domain.Call(kRead, {{address}}).value(), values[i]);
    const uint64_t thread =
        Do(domain.id(), kStartThread, kWrite, address, values[i] = step);
    domain.Call(kJoinThread, {{thread}}).value();
    EXPECT_EQ(Probe(others.back().id(), address), 0U);
    EXPECT_EQ(Probe(domain.id(), base - 2 * kGiB), 0U);
  }
  EXPECT_GT(domain.stats().evictions, 20U);
}

// See backends/in-process/holes.h.
TEST_P(ManyDomains, KeepSmallHolesBetweenReadOnlyPages) {
  constexpr uint64_t kPages = 9;
  TestDomain domain(GetParam());
  std::deque<TestDomain> others = Create(GetParam(), kMoreThanKeys);
  const uint64_t base = MapPages(domain.id(), kPages * kPageSize, PROT_NONE);
  std::vector<unsigned> rights(kPages);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int step = 0; step < 150 && !HasFailure(); ++step) {
    const uint64_t first = random() % kPages;
    const uint64_t count = std::min<uint64_t>(1 + random() % 2, kPages - first);
    const unsigned choices[] = {0,          0,          DONKY_READ,
                                DONKY_READ, DONKY_READ, kReadWrite};
    const unsigned chosen = choices[random() % std::size(choices)];
    // DONKY_READ and DONKY_WRITE are PROT_READ and PROT_WRITE.
    ASSERT_GE(As(domain.id(), kSyscall, step % 4 == 0 ? SYS_mprotect : SYS_mmap,
                 base + first * kPageSize, count * kPageSize, chosen,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED)
                  .result(),
              0);
    std::fill_n(&rights[first], count, chosen);
    if (step % 5 == 0) {
      for (TestDomain& other : others) other.Call(kAdd).value();
    }
    for (uint64_t page = 0; page < kPages; ++page) {
      EXPECT_EQ(Probe(domain.id(), base + page * kPageSize), rights[page])
          << "step " << step << ", page " << page;
    }
  }
}

}  // namespace
}  // namespace donky::test
