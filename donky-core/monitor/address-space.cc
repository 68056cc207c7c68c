#include "donky-core/monitor/address-space.h"

#include <sys/mman.h>

#include <algorithm>

namespace donky {
namespace {

using Page = AddressSpace::Page;
using MaybePage = std::optional<Page>;

constexpr Page kOutside{.pinned = true};

bool Writable(int prot) { return (prot & PROT_WRITE) != 0; }

}  // namespace

AddressSpace::AddressSpace(Range arena, size_t memory_limit, size_t max_regions)
    : arena_(arena),
      memory_limit_(memory_limit),
      max_regions_(max_regions),
      edges_{{0, kOutside}, {arena.begin, Page{}}, {arena.end, kOutside}} {}

const Page& AddressSpace::At(uintptr_t address) const {
  return std::prev(edges_.upper_bound(address))->second;
}

bool AddressSpace::Holds(Range range) const {
  return arena_.begin <= range.begin && range.begin < range.end &&
         range.end <= arena_.end && (range.begin | range.end) % kPageSize == 0;
}

template <typename Change>
AddressSpace::Outcome AddressSpace::Update(Range range, Change change) {
  if (!Holds(range)) return {};
  Outcome outcome{.verdict = Verdict::kDone};
  size_t charged = charged_;
  std::vector<std::pair<uintptr_t, Page>> edges;
  Page last = At(range.begin - 1);
  for (auto it = std::prev(edges_.upper_bound(range.begin));
       it->first < range.end; ++it) {
    const Page& before = it->second;
    const MaybePage after = change(before);
    if (!after) return {};
    const Range piece{std::max(it->first, range.begin),
                      std::min(std::next(it)->first, range.end)};
    if (before.charged) charged -= piece.size();
    if (after->charged) charged += piece.size();
    outcome.protection_changed |= before.prot != after->prot;
    outcome.held_data |= before.charged;
    if (*after != last) edges.emplace_back(piece.begin, *after);
    last = *after;
  }
  if (At(range.end) != last) edges.emplace_back(range.end, At(range.end));

  if (charged > memory_limit_) return {.verdict = Verdict::kOverMemoryLimit};
  const auto first = edges_.lower_bound(range.begin);
  const auto past = edges_.upper_bound(range.end);
  const auto replaced = static_cast<size_t>(std::distance(first, past));
  if (edges_.size() - replaced + edges.size() > max_regions_) {
    return {.verdict = Verdict::kTooManyRegions};
  }
  edges_.erase(first, past);
  edges_.insert(edges.begin(), edges.end());
  charged_ = charged;
  return outcome;
}

AddressSpace::Outcome AddressSpace::Pin(Range range, int prot) {
  return Update(range, [prot](const Page& page) -> MaybePage {
    if (page.mapped) return std::nullopt;
    return Page{prot, true, Writable(prot), true};
  });
}

AddressSpace::Outcome AddressSpace::Map(Range range, int prot) {
  return Update(range, [prot](const Page& page) -> MaybePage {
    if (page.pinned) return std::nullopt;
    return Page{prot, true, Writable(prot)};
  });
}

AddressSpace::Outcome AddressSpace::Unmap(Range range) {
  return Update(range, [](const Page& page) -> MaybePage {
    if (page.pinned) return std::nullopt;
    return Page{};
  });
}

AddressSpace::Outcome AddressSpace::Protect(Range range, int prot) {
  return Update(range, [prot](const Page& page) -> MaybePage {
    if (!page.mapped) return std::nullopt;
    if (page.pinned && (prot & ~page.prot) != 0) return std::nullopt;
    return Page{prot, true, page.charged || Writable(prot), page.pinned};
  });
}

AddressSpace::Outcome AddressSpace::Discard(Range range) {
  return Update(range, [](const Page& page) -> MaybePage {
    if (!page.mapped || page.pinned) return std::nullopt;
    return Page{page.prot, true, Writable(page.prot)};
  });
}

std::optional<uintptr_t> AddressSpace::FindFree(uintptr_t hint,
                                                size_t size) const {
  if (Holds({hint, hint + size}) && !At(hint).mapped &&
      edges_.upper_bound(hint)->first >= hint + size) {
    return hint;
  }
  uintptr_t end = arena_.end;
  for (auto it = std::next(edges_.rbegin()); it->first != 0; ++it) {
    if (!it->second.mapped && end - it->first >= size) return end - size;
    end = it->first;
  }
  return std::nullopt;
}

std::vector<AddressSpace::Region> AddressSpace::Accessible() const {
  std::vector<Region> regions;
  for (auto it = edges_.begin(); it != edges_.end(); ++it) {
    if (it->second.prot == PROT_NONE) continue;
    regions.push_back({{it->first, std::next(it)->first}, it->second.prot});
  }
  return regions;
}

}  // namespace donky
