#include "donky-core/backends/in-process/working-set.h"

#include <gtest/gtest.h>

namespace donky {
namespace {

constexpr size_t kChunk = WorkingSet::kChunk;
constexpr Range kAll{kPageSize, 1000 * kChunk};
using Ranges = std::vector<Range>;

uint64_t AgeUntilEmptied(WorkingSet* set) {
  uint64_t count = 1;
  while (!set->Age()) count++;
  return count;
}

TEST(WorkingSet, IsWholeUntilTheDomainHasBeenRestoredAFewTimes) {
  WorkingSet set;
  EXPECT_EQ(set.Add(kChunk).size(), 0U);
  EXPECT_EQ(set.Clip(kAll), Ranges{kAll});
  EXPECT_EQ(AgeUntilEmptied(&set), WorkingSet::kFirstEmptied);
  EXPECT_EQ(set.Clip(kAll), Ranges{});
}

TEST(WorkingSet, JoinsNeighboursAndKeepsOnlyWhatIsHeld) {
  WorkingSet set;
  set.Hold(5 * kChunk + 1);
  AgeUntilEmptied(&set);
  EXPECT_EQ(set.Add(1), (Range{0, kChunk}));
  EXPECT_EQ(set.Add(kChunk - 1).size(), 0U);
  set.Add(kChunk);
  const Range held{5 * kChunk, 6 * kChunk};
  EXPECT_EQ(set.Clip(kAll), (Ranges{{kPageSize, 2 * kChunk}, held}));
  EXPECT_EQ(set.Clip({2 * kChunk, 5 * kChunk}), Ranges{});
  EXPECT_EQ(AgeUntilEmptied(&set), WorkingSet::kPeriod);
  EXPECT_EQ(set.Clip(kAll), Ranges{held});
}

TEST(WorkingSet, BecomesWholeWhenItGrowsLarge) {
  WorkingSet set;
  AgeUntilEmptied(&set);
  for (size_t i = 0; i < WorkingSet::kMaxChunks; ++i) {
    EXPECT_EQ(set.Add(2 * i * kChunk).size(), kChunk);
  }
  EXPECT_EQ(set.edges(), 2 * WorkingSet::kMaxChunks);
  EXPECT_TRUE(set.Add(kChunk).Has(kAll.end));
  EXPECT_EQ(set.Clip(kAll), Ranges{kAll});
}

}  // namespace
}  // namespace donky
