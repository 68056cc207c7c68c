#include "donky-core/monitor/address-space.h"

#include <sys/mman.h>

#include <algorithm>

namespace donky {
namespace {

using Page = AddressSpace::Page;
using Use = AddressSpace::Use;
using MaybePage = std::optional<Page>;

constexpr Page kOutside{Use::kLocked};

bool Writable(int prot) { return (prot & PROT_WRITE) != 0; }

Page Emptied(int prot) { return {Use::kOwn, prot, Writable(prot)}; }

bool IsMonitors(const Page& page) { return page.use > Use::kOwn; }

// How often the piece changes along some edges.
template <typename Iterator>
size_t CountSeams(uint64_t piece, Iterator first, Iterator past) {
  size_t seams = 0;
  for (; first != past; ++first) {
    if (std::exchange(piece, first->second.piece) != piece) seams++;
  }
  return seams;
}

}  // namespace

AddressSpace::AddressSpace(Range arena, size_t max_regions, Reservation memory,
                           Reservation pieces)
    : arena_(arena),
      max_regions_(max_regions),
      memory_(std::move(memory)),
      pieces_(std::move(pieces)),
      edges_{{0, kOutside}, {arena.begin, Page{}}, {arena.end, kOutside}} {}

AddressSpace::Edges::const_iterator AddressSpace::Above(
    uintptr_t address) const {
  return std::ranges::upper_bound(edges_, address, {}, &Edge::first);
}

Page AddressSpace::At(uintptr_t address) const {
  return std::prev(Above(address))->second;
}

bool AddressSpace::Holds(Range range) const {
  return arena_.begin <= range.begin && range.begin < range.end &&
         range.end <= arena_.end && (range.begin | range.end) % kPageSize == 0;
}

// `range` must be held.
template <typename Test>
bool AddressSpace::AnyPage(Range range, Test test) const {
  return std::any_of(std::prev(Above(range.begin)), Above(range.end - 1),
                     [&](const auto& edge) { return test(edge.second); });
}

std::vector<AddressSpace::Region> AddressSpace::Regions(Range range) const {
  std::vector<Region> regions;
  for (auto it = std::prev(Above(range.begin)); it->first < range.end; ++it) {
    regions.push_back({{std::max(it->first, range.begin),
                        std::min(std::next(it)->first, range.end)},
                       it->second});
  }
  return regions;
}

template <typename Change>
AddressSpace::Effect AddressSpace::Update(Range range, Change change) {
  if (!Holds(range)) return {};
  Effect effect{.verdict = Verdict::kDone};
  size_t charged = memory_.amount();
  Edges edges;
  const Page below = At(range.begin - 1);
  Page last = below;
  for (const auto& [run, before] : Regions(range)) {
    const MaybePage after = change(before);
    if (!after) return {};
    if (before.charged) charged -= run.size();
    if (after->charged) charged += run.size();
    effect.protection_changed |= before.prot != after->prot;
    effect.held_data |= before.charged;
    if (*after != last) edges.emplace_back(run.begin, *after);
    last = *after;
  }
  if (At(range.end) != last) edges.emplace_back(range.end, At(range.end));

  const auto first = Above(range.begin - 1);
  const auto past = Above(range.end);
  const auto replaced = static_cast<size_t>(std::distance(first, past));
  const size_t pieces_before = pieces_.amount();
  if (edges_.size() - replaced + edges.size() > max_regions_) {
    return {.verdict = Verdict::kTooManyRegions};
  }
  const size_t pieces = pieces_before - CountSeams(below.piece, first, past) +
                        CountSeams(below.piece, edges.begin(), edges.end());
  // Shrinking cannot be undone, so it comes after all that can fail.
  if (!pieces_.Resize(std::max(pieces, pieces_before))) {
    return {.verdict = Verdict::kTooManyPieces};
  }
  const bool fits = memory_.Resize(charged);
  pieces_.Resize(fits ? pieces : pieces_before);
  if (!fits) return {.verdict = Verdict::kOverMemoryLimit};
  edges_.insert(edges_.erase(first, past), edges.begin(), edges.end());
  return effect;
}

template <typename Change>
AddressSpace::Effect AddressSpace::Empty(Range range, Change change) {
  if (!IsReplaceable(range)) return {};
  const bool replaced =
      AnyPage(range, [](const Page& page) { return page.from_file; });
  if (replaced) last_piece_++;
  Effect effect = Update(range, [&](const Page& page) {
    MaybePage after = change(page);
    if (after) after->piece = replaced ? last_piece_ : page.piece;
    return after;
  });
  effect.replaced = replaced;
  return effect;
}

AddressSpace::Effect AddressSpace::Map(Range range, int prot) {
  return Empty(range, [prot](const Page& /*page*/) { return Emptied(prot); });
}

AddressSpace::Effect AddressSpace::Unmap(Range range) {
  return Empty(range, [](const Page& /*page*/) { return Page{}; });
}

AddressSpace::Effect AddressSpace::Discard(Range range) {
  return Empty(range, [](const Page& page) -> MaybePage {
    if (page.use == Use::kFree) return std::nullopt;
    return Emptied(page.prot);
  });
}

AddressSpace::Effect AddressSpace::Protect(Range range, int prot) {
  return Update(range, [prot](Page page) -> MaybePage {
    const bool adds_rights = (prot & ~page.prot) != 0;
    if (page.is_public ||
        (page.use != Use::kOwn && (page.use != Use::kPinned || adds_rights))) {
      return std::nullopt;
    }
    page.prot = prot;
    page.charged |= Writable(prot);
    return page;
  });
}

AddressSpace::Verdict AddressSpace::Place(Range range, Page page) {
  if (page.piece == 0) page.piece = last_piece_ + 1;
  last_piece_ = std::max(last_piece_, page.piece);
  return Update(range, [&](const Page& /*before*/) { return page; }).verdict;
}

AddressSpace::Verdict AddressSpace::Assign(std::span<const Region> regions) {
  // With room for a context and a few changes.
  Edges edges;
  edges.reserve(regions.size() + 16);
  edges.emplace_back(0, kOutside);
  size_t charged = 0;
  for (const auto& [range, page] : regions) {
    edges.emplace_back(range.begin, page);
    if (page.charged) charged += range.size();
    last_piece_ = std::max(last_piece_, page.piece);
  }
  edges.emplace_back(arena_.end, kOutside);
  if (!pieces_.Resize(CountSeams(0, edges.begin(), edges.end()))) {
    return Verdict::kTooManyPieces;
  }
  if (!memory_.Resize(charged)) return Verdict::kOverMemoryLimit;
  edges_ = std::move(edges);
  return Verdict::kDone;
}

bool AddressSpace::IsReplaceable(Range range) const {
  return Holds(range) && !AnyPage(range, IsMonitors);
}

std::optional<uintptr_t> AddressSpace::FindFree(uintptr_t hint,
                                                size_t size) const {
  const auto taken = [](const Page& page) { return page.use != Use::kFree; };
  if (Holds({hint, hint + size}) && !AnyPage({hint, hint + size}, taken)) {
    return hint;
  }
  uintptr_t end = arena_.end;
  for (auto it = std::next(edges_.rbegin()); it->first != 0; ++it) {
    if (taken(it->second)) {
      end = it->first;
    } else if (end - it->first >= size) {
      return end - size;
    }
  }
  return std::nullopt;
}

}  // namespace donky
