// What only this backend has: key 0, and four slots.
#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <fstream>

#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

constexpr uint64_t kArenaSize = 64 * kMiB;

// The readable mappings of the process, outside the arena of `domain`, that it
// can read. A mapping has one key, so one word of each is enough.
std::vector<uint64_t> Sweep(TestDomain& domain, size_t* tried) {
  // The domain's mappings grow down from the end of its arena, and it may
  // give no advice beyond.
  uint64_t end = MapPages(domain.id(), kPageSize, PROT_READ);
  for (uint64_t step = kArenaSize; step >= kPageSize; step /= 2) {
    if (As(domain.id(), kSyscall, SYS_madvise, end, step, MADV_HUGEPAGE)
            .result() == 0)
      end += step;
  }
  const Range own{end - kArenaSize, end};
  std::vector<uint64_t> reached;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const uint64_t begin = std::stoul(line, nullptr, 16);
    if (line[line.find(' ') + 1] != 'r' || own.Has(begin)) continue;
    ++*tried;
    uint64_t value = 0;
    if (Touch(domain.id(), begin, false, &value)) reached.push_back(begin);
  }
  return reached;
}

// The controls are the snippets and the bait.
TEST(Riscv, NoPageOfTheHostOrOfANeighbourIsOnKeyZero) {
  TestDomain domain(kRiscv, {.address_space = kArenaSize});
  const TestDomain neighbour(kRiscv);
  const Shared shared;
  shared.With(neighbour.id());
  const OpenPages bait(kPageSize);
  size_t tried = 0;
  EXPECT_EQ(Sweep(domain, &tried),
            (std::vector{OpenSnippets(), AddressOf(bait.At<char>(0))}));
  EXPECT_GE(tried, 15U);
}

TEST(Riscv, KeysComeIntoTheSlotsAsTheyAreNeeded) {
  TestDomain domain(kRiscv);
  const std::deque<Shared> regions(6);
  std::vector<uint64_t> views;
  for (const Shared& region : regions)
    views.push_back(region.With(domain.id()));
  uint64_t own = 0;
  for (uint64_t turn = 0; turn < 12; ++turn) {
    const uint64_t before = Dkru();
    domain.Call(kWrite, {{views[turn % 6], turn}}).value();
    const uint64_t after = Dkru();
    EXPECT_EQ(regions[turn % 6][0], turn);
    EXPECT_NE(after, before);
    if (turn == 0) own = after & 0x7ff;
    EXPECT_EQ(after & 0x7ff, own);
    // The three latest stay.
    for (uint64_t age = 0; age <= std::min<uint64_t>(turn, 2); ++age) {
      EXPECT_EQ(domain.Call(kRead, {{views[(turn - age) % 6]}}).value(),
                turn - age);
    }
    EXPECT_EQ(Dkru(), after);
  }
}

// The control is the same write by a domain that has no code key.
TEST(Riscv, TheCodeKeyKeepsItsSlotAndItsStateWhileRegionsComeAndGo) {
  const std::deque<Shared> regions(3);
  for (const bool code_key : {true, false}) {
    TestDomain domain(kRiscv, {.code_key = code_key});
    const uint64_t code =
        MapPages(domain.id(), kPageSize, kProtReadWrite | PROT_EXEC);
    const auto touch_regions = [&] {
      for (const Shared& region : regions)
        Write(domain, region.With(domain.id()), 1);
    };
    domain.Call(kOpenCode, {{true}}).value();
    touch_regions();
    Write(domain, code, 7);
    domain.Call(kOpenCode, {{false}}).value();
    touch_regions();
    EXPECT_EQ(Read(domain, code), 7U);
    const Reply reply = domain.Call(kWrite, {{code}});
    if (code_key) {
      ExpectFault(reply, DONKY_ACCESS_WRITE, code);
    } else {
      reply.value();
    }
  }
}

}  // namespace
}  // namespace donky::test
