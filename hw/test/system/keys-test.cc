// What only this backend has: key 0, four slots, and many keys.
#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <numeric>
#include <random>

#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

// The accessible mappings of the process, outside the arena of `domain`, that
// it can read. A mapping has one key, so one word of each is enough.
std::vector<uint64_t> Sweep(TestDomain& domain, size_t* tried) {
  constexpr uint64_t kArenaSize = 160 * kMiB;
  const uint64_t global = domain.AddressOfGlobal();
  const uint64_t arena = global - (global - 4 * kGiB) % kArenaSize;
  std::vector<uint64_t> reached;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const uint64_t begin = std::stoul(line, nullptr, 16);
    if (line.back() != 'r' || begin - arena < kArenaSize) continue;
    ++*tried;
    uint64_t value = 0;
    if (Touch(domain.id(), begin, false, &value)) reached.push_back(begin);
  }
  return reached;
}

TEST(Riscv, NoPageOfTheHostOrOfANeighbourIsOnKeyZero) {
  TestDomain domain(kRiscv);
  const TestDomain neighbour(kRiscv);
  const Shared shared;
  shared.With(neighbour.id());
  // The control.
  const uint64_t bait = AddressOf(
      mmap(nullptr, kPageSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  SetKey(bait, kOpenKey);
  size_t tried = 0;
  EXPECT_EQ(Sweep(domain, &tried), std::vector{bait});
  EXPECT_GE(tried, 15U);
  SetKey(bait, kHostKey);
}

TEST(Riscv, KeysComeIntoTheSlotsAsTheyAreNeeded) {
  TestDomain domain(kRiscv);
  const std::deque<Shared> regions(6);
  std::vector<uint64_t> views;
  for (const Shared& region : regions)
    views.push_back(region.With(domain.id()));
  const auto slots = [] {
    uint64_t dkru = 0;
    asm volatile("csrr %0, dkru" : "=r"(dkru));
    return dkru;
  };
  uint64_t own = 0;
  for (uint64_t turn = 0; turn < 12; ++turn) {
    const uint64_t before = slots();
    domain.Call(kWrite, {{views[turn % 6], turn}}).value();
    const uint64_t after = slots();
    EXPECT_EQ(regions[turn % 6][0], turn);
    EXPECT_NE(after, before);
    if (turn == 0) own = after & 0x7ff;
    EXPECT_EQ(after & 0x7ff, own);
    // The three latest stay.
    for (uint64_t age = 0; age <= std::min<uint64_t>(turn, 2); ++age) {
      EXPECT_EQ(domain.Call(kRead, {{views[(turn - age) % 6]}}).value(),
                turn - age);
    }
    EXPECT_EQ(slots(), after);
  }
}

TEST(Riscv, ATimerLeavesTheRegistersAndEndsASpin) {
  TestDomain domain(kRiscv);
  const Shared page;
  const uint64_t spin = page.With(domain.id());
  // An earlier call's deadline stays in the timer, and comes during this one.
  domain.Call(kAdd, {}, 2 * kMillisecond).value();
  const uint64_t wait = SNIPPET(
      "li t0, 77; fmv.d.x ft0, t0; rdcycle t1; add t1, t1, a0\n"
      "1: rdcycle t2; bltu t2, t1, 1b; fmv.x.d a0, ft0; add a0, a0, t0");
  EXPECT_EQ(domain.Call(kExecute, {{wait, 150'000}}).value(), 154U);
  const Nanos start = Now();
  ExpectEnd(domain.Call(kSpinOn, {{spin}}, 2 * kMillisecond), DONKY_TIMEOUT,
            "time");
  EXPECT_GE(Now() - start, 2 * kMillisecond);
  EXPECT_GT(page[1], 0U);
}

TEST(Crowd, OfAHundredDomainsKeepTheirOwnDataAndReachNoNeighbour) {
  constexpr size_t kCount = 104;
  std::deque<TestDomain> domains;
  std::vector<uint64_t> globals;
  for (uint64_t i = 0; i < kCount; ++i) {
    globals.push_back(domains.emplace_back(kRiscv).AddressOfGlobal());
    domains[i].Call(kWrite, {{globals[i], i}}).value();
  }
  std::vector<size_t> order(kCount);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(
      order, std::mt19937(8));  // NOLINT(bugprone-random-generator-seed)
  for (size_t i = 0; i < kCount; ++i) {
    TestDomain& domain = domains[order[i]];
    EXPECT_EQ(domain.Call(kRead, {{globals[order[i]]}}).value(), order[i]);
    if (i + 1 == kCount) break;
    const uint64_t next = globals[order[i + 1]];
    ExpectFault(domain.Call(kRead, {{next}}), DONKY_ACCESS_READ, next);
  }
}

}  // namespace
}  // namespace donky::test
