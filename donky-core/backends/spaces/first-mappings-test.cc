#include "donky-core/backends/spaces/first-mappings.h"

#include <gtest/gtest.h>

#include "donky-core/test/dice.h"

namespace donky::spaces {
namespace {

using Use = AddressSpace::Use;

constexpr size_t kPages = 40;
constexpr Range kArena{kGiB, kGiB + kPages * kPageSize};

Range AnyRange(test::Dice* dice) {
  const size_t first = dice->Below(kPages);
  const size_t past =
      first + 1 + dice->Below(std::min<size_t>(kPages - first, 12));
  return {kArena.begin + first * kPageSize, kArena.begin + past * kPageSize};
}

// A descriptor, and the offset in it.
using Place = std::pair<int, uint64_t>;

Place PlaceIn(const FirstMappings::Run& run, uintptr_t page) {
  return {run.fd,
          run.fd < 0 ? 0 : run.mapping.offset + page - run.mapping.range.begin};
}

TEST(FirstMappings, GiveEachPageItsLastSourceAndItsProtection) {
  test::Dice dice(13);
  for (int round = 0; round < 500; ++round) {
    AddressSpace space(kArena, 1000, {});
    std::vector<FirstMappings::Run> sources;
    for (int i = 0; i < 6; ++i) {
      const int prot =
          dice.OneOf<int>(PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE);
      space.Place(AnyRange(&dice), {.use = dice.OneOf<Use>(
                                        Use::kOwn, Use::kPinned, Use::kLocked),
                                    .prot = prot,
                                    .charged = dice.Below(2) == 0});
      sources.push_back({{AnyRange(&dice), dice.Below(8) * kPageSize},
                         dice.OneOf<int>(-1, 3, 4)});
    }
    const FirstMappings first(space, sources);
    for (uintptr_t at = kArena.begin; at < kArena.end; at += kPageSize) {
      const AddressSpace::Page& page = space.At(at);
      Place wanted{-1, 0};
      for (const auto& source : sources) {
        if (source.mapping.range.Has(at)) wanted = PlaceIn(source, at);
      }
      int mapped = 0;
      for (const auto& run : first.runs) {
        if (!run.mapping.range.Has(at)) continue;
        mapped++;
        ASSERT_EQ(PlaceIn(run, at), wanted);
        ASSERT_EQ(run.prot, page.prot);
      }
      const bool own = page.use != Use::kLocked;
      const bool used = page.prot != PROT_NONE || page.charged;
      ASSERT_EQ(mapped, own && used ? 1 : 0);
      ASSERT_EQ(std::ranges::count_if(first.unmapped,
                                      [at](Range gap) { return gap.Has(at); }),
                own && !used ? 1 : 0);
    }
  }
}

}  // namespace
}  // namespace donky::spaces
