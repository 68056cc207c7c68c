#include "donky-core/backends/in-process/private-pages.h"

#include <cstdio>
#include <cstdlib>

#include "donky-core/backends/in-process/host-pages.h"

namespace donky {

PrivatePages::PrivatePages(const Launch& launch, const KeyGroup* group)
    : space_(&launch.space),
      group_(group),
      range_{std::max(space_->arena().begin,
                      group != nullptr ? launch.public_end : 0),
             space_->arena().end},
      has_code_key_(launch.code_key),
      is_often_evicted_(group != nullptr && launch.key_group.empty()) {}

void PrivatePages::Close() {
  if (!stashed_) Shut(kSameKey);
}

void PrivatePages::Stash() {
  if (stashed_) return;
  Shut(group_ != nullptr ? kHostKey : kSameKey);
  stashed_ = true;
}

void PrivatePages::Shut(int key) {
  if (open_.exchange(false)) closings_++;
  // It splits no mapping, so the kernel has no reason to refuse. Going on would
  // give this domain's memory to the next one.
  if ((huge_pages_ && !Advise(range_, MADV_NOHUGEPAGE)) ||
      !SetProtection(range_, PROT_NONE, key)) {
    perror("donky: could not stash a domain");
    abort();
  }
}

bool PrivatePages::Open() {
  if (is_often_evicted_ && working_set_.Age()) Stash();
  stashed_ = false;
  return open_ = OpenRuns(range_);
}

bool PrivatePages::Widen(uintptr_t address) {
  if (!range_.Has(address)) return false;
  const Range added = working_set_.Add(address);
  return added.size() != 0 && OpenRuns(added);
}

bool PrivatePages::OpenRuns(Range within) {
  if (runs_.empty()) FindRuns();
  return std::ranges::all_of(runs_, [&](const Run& run) {
    const Range part{std::max(run.range.begin, within.begin),
                     std::min(run.range.end, within.end)};
    return part.begin >= part.end || Apply(part, run.prot);
  });
}

void PrivatePages::FindRuns() {
  if (group_ != nullptr) holes_.Fold(*space_, range_);
  for (const auto& [range, page] : space_->Regions(range_)) {
    const int prot = holes_.IsFolded(range) ? PROT_READ : page.prot;
    if (prot == PROT_NONE) continue;
    if (runs_.empty() || runs_.back().range.end != range.begin ||
        runs_.back().prot != prot) {
      runs_.push_back({range, prot});
    }
    runs_.back().range.end = range.end;
  }
}

bool PrivatePages::Protect(Range range, int prot) {
  if (!Apply(range, prot)) return false;
  return group_ == nullptr || prot > PROT_READ ||
         std::ranges::all_of(holes_.Fold(*space_, range), [this](Range hole) {
           return Apply(hole, PROT_READ);
         });
}

bool PrivatePages::Reprotect(
    std::span<const AddressSpace::Region> regions) const {
  size_t holes = 0;
  for (const auto& [range, page] : regions) {
    const Range part{std::max(range.begin, range_.begin), range.end};
    if (part.begin >= part.end) continue;
    const bool folded = page.prot == PROT_NONE && holes_.IsFolded(part);
    if (folded) holes++;
    if (!Apply(part, folded ? PROT_READ : page.prot)) return false;
  }
  // Any other hole would leave guard pages where `regions` has memory.
  return holes == holes_.count();
}

bool PrivatePages::Apply(Range range, int prot) const {
  if (group_ == nullptr) return SetProtection(range, prot);
  const bool is_code = prot == (PROT_READ | PROT_WRITE | PROT_EXEC);
  const int key = is_code && has_code_key_ ? group_->code_key() : group_->key();
  return std::ranges::all_of(working_set_.Clip(range), [&](Range part) {
    const bool writable = (prot & PROT_WRITE) != 0;
    return (!huge_pages_ || writable || Advise(part, MADV_NOHUGEPAGE)) &&
           SetProtection(part, prot, prot == PROT_NONE ? kHostKey : key) &&
           (!huge_pages_ || !writable || Advise(part, MADV_HUGEPAGE));
  });
}

bool PrivatePages::NoteChange(Range range) {
  runs_.clear();
  return holes_.Unfold(range);
}

bool PrivatePages::Abandon() {
  Stash();
  return holes_.RemoveAllGuards();
}

// The record also has a region on each side of the arena.
size_t PrivatePages::CountExtraMappings() const {
  const size_t others = space_->pieces() + 2 * holes_.count() + 2;
  return std::max(space_->regions(), others) - others + working_set_.edges();
}

}  // namespace donky
