#include "donky-core/backends/in-process/holes.h"

#include "donky-core/backends/in-process/host-pages.h"

namespace donky {
namespace {

// A guard page takes an entry in a page table, so both are bounded.
constexpr size_t kMaxHoleSize = 64 * kKiB;
constexpr size_t kMaxHoles = 32;

// Guard pages replace whatever was there, so a hole must be empty.
bool IsHole(const AddressSpace::Page& below, const AddressSpace::Region& middle,
            const AddressSpace::Page& above) {
  const AddressSpace::Page empty{.use = middle.page.use, .piece = below.piece};
  return middle.page == empty && middle.range.size() <= kMaxHoleSize &&
         below.prot == PROT_READ && below.use == AddressSpace::Use::kOwn &&
         above == below;
}

}  // namespace

std::vector<Range> Holes::Fold(const AddressSpace& space, Range range) {
  constexpr size_t kReach = kMaxHoleSize + kPageSize;
  const std::vector<AddressSpace::Region> regions =
      space.Regions({std::max(range.begin - kReach, space.arena().begin),
                     std::min(range.end + kReach, space.arena().end)});
  std::vector<Range> added;
  for (size_t i = 1; i + 1 < regions.size() && count() < kMaxHoles; ++i) {
    const Range hole = regions[i].range;
    if (IsHole(regions[i - 1].page, regions[i], regions[i + 1].page) &&
        !IsFolded(hole)) {
      if (!Advise(hole, kInstallGuards)) {
        // It may have got half-way.
        Advise(hole, kRemoveGuards);
        break;
      }
      folded_.push_back(hole);
      added.push_back(hole);
    }
  }
  return added;
}

bool Holes::RemoveAllGuards() {
  if (folded_.empty()) return true;
  const auto [lowest, highest] =
      std::ranges::minmax(folded_, {}, &Range::begin);
  folded_.clear();
  return Advise({lowest.begin, highest.end}, kRemoveGuards);
}

bool Holes::Unfold(Range range) {
  bool unfolded = true;
  std::erase_if(folded_, [&](Range hole) {
    if (!unfolded || hole.end < range.begin || range.end < hole.begin) {
      return false;
    }
    unfolded =
        SetProtection(hole, PROT_NONE, kHostKey) && Advise(hole, kRemoveGuards);
    return unfolded;
  });
  return unfolded;
}

}  // namespace donky
