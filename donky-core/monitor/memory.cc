#include "donky-core/monitor/memory.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

using Use = AddressSpace::Use;

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

// Enough for a heap of 256 KiB pages in which every other page is free.
size_t MaxRegions(size_t memory_limit) {
  return std::min<size_t>(1024 + memory_limit / (128 * kKiB), 16384);
}

// A length that wraps gives a range that AddressSpace denies.
Range PagesAt(uint64_t address, uint64_t length) {
  return {address, address + PageUp(length)};
}

// Any access implies reading. Linux would spend a key on execute-only pages.
std::optional<int> ProtOf(uint64_t requested) {
  if (requested > (PROT_READ | PROT_WRITE | PROT_EXEC)) return std::nullopt;
  return requested == 0 ? PROT_NONE : static_cast<int>(requested) | PROT_READ;
}

}  // namespace

Memory::Memory(Range arena, std::shared_ptr<Account> account, bool in_host)
    : account_(std::move(account)),
      space_(arena, MaxRegions(account_->limit()), Reservation(account_),
             in_host ? Reservation(MappingQuota().account()) : Reservation()) {}

bool Memory::Launch(const BackendType& type, const donky::Launch& launch,
                    donky_error* error) {
  backend_ = type.launch(launch, error);
  return backend_ != nullptr;
}

bool Memory::ExplainShortage(Verdict verdict, donky_error* error) const {
  if (verdict == Verdict::kTooManyPieces) return MappingQuota().Refuse(error);
  if (verdict == Verdict::kTooManyRegions) {
    return Fail(error, DONKY_MEMORY_LIMIT,
                "split its memory into more than %zu mappings",
                space_.max_regions());
  }
  return Fail(error, DONKY_MEMORY_LIMIT, "reached its memory limit of %g MiB",
              static_cast<double>(account_->limit()) / kMiB);
}

bool Memory::Place(Range range, const AddressSpace::Page& page,
                   donky_error* error) {
  const Verdict verdict = space_.Place(range, page);
  return verdict == Verdict::kDone || ExplainShortage(verdict, error);
}

bool Memory::Assign(std::span<const AddressSpace::Region> regions,
                    donky_error* error) {
  const Verdict verdict = space_.Assign(regions);
  return verdict == Verdict::kDone || ExplainShortage(verdict, error);
}

bool Memory::Open(donky_error* error) {
  return Protect(space_.arena()) ||
         FailErrno(error, errno, "protect the domain's memory");
}

// Gives inaccessible pages the protection that the record has for them.
bool Memory::Protect(Range range) {
  return std::ranges::all_of(space_.Regions(range), [this](const auto& run) {
    return run.page.prot == PROT_NONE || run.page.use == Use::kLocked ||
           backend_->Protect(run.range, run.page.prot);
  });
}

bool Memory::FindFreeRange(size_t size, uintptr_t* address,
                           donky_error* error) const {
  *address = space_.FindFree(0, size).value_or(0);
  return *address != 0 ||
         Fail(error, DONKY_LIMIT, "the domain's address space is full");
}

Runner* Memory::AddRunner(const ContextLayout& layout, int bridge_fd,
                          void* area, donky_error* error) {
  const AddressSpace::Page open{Use::kLocked, kReadWrite, true};
  const Range whole{layout.gap.begin, layout.bridge.end};
  const uint64_t piece = space_.At(whole.begin).piece;
  Runner* runner = nullptr;
  if (Place(whole, {Use::kLocked}, error) &&
      Place(layout.signal_stack, open, error) &&
      Place(layout.bridge, open, error)) {
    runner = backend_->AddRunner(layout, bridge_fd, area, error);
  }
  // Whatever was mapped stays out of the domain's reach, if it cannot be
  // undone.
  if (runner == nullptr && space_.At(whole.begin).piece != piece &&
      Clear(whole)) {
    space_.Place(whole, {});
  }
  return runner;
}

bool Memory::RemoveRunner(const ContextLayout& layout, const Runner* runner) {
  const Range whole{layout.gap.begin, layout.bridge.end};
  if (!Clear(whole)) return false;
  space_.Place(whole, {});
  backend_->RemoveRunner(runner);
  return true;
}

bool Memory::Serve(uint32_t number, const donky_words& in, int64_t* result) {
  const size_t charged_before = space_.charged();
  const Range range = PagesAt(in.word[0], in.word[1]);
  const std::optional<int> prot = ProtOf(in.word[2]);
  if (number == SYS_mmap && prot) {
    *result = Mmap(in, *prot);
  } else if (number == SYS_munmap) {
    *result = Apply(space_.Unmap(range), range, true);
  } else if (number == SYS_mprotect && prot) {
    *result = Apply(space_.Protect(range, *prot), range, false);
  } else if (number == SYS_madvise && in.word[2] == MADV_DONTNEED) {
    *result = Apply(space_.Discard(range), range, true);
  } else if (number == SYS_madvise && in.word[2] == MADV_HUGEPAGE &&
             space_.IsReplaceable(range)) {
    AllowHugePages();
    *result = 0;
  } else {
    *result = -EPERM;
  }
  if (space_.charged() > charged_before) ForgetGrowth();
  return !broken_;
}

// Only a page that is charged can have been written.
bool Memory::Rewind(std::span<const AddressSpace::Region> loaded) {
  std::vector<AddressSpace::Region> changed;
  std::vector<Range> written;
  for (const auto& [range, then] : loaded) {
    for (const auto& [run, now] : space_.Regions(range)) {
      if (now.piece != then.piece) return false;
      if (now != then && now.use != Use::kLocked)
        changed.push_back({run, then});
      if (!now.charged) continue;
      if (written.empty() || written.back().end != run.begin) {
        written.push_back(run);
      }
      written.back().end = run.end;
    }
  }
  // What frees memory comes first, to stay within the limit.
  std::ranges::partition(
      changed, [](const auto& region) { return !region.page.charged; });
  const auto restore = [this](const AddressSpace::Region& region) {
    return space_.Place(region.range, region.page) == Verdict::kDone &&
           backend_->Protect(region.range, region.page.prot);
  };
  return std::ranges::all_of(changed, restore) && backend_->Revert(written);
}

int64_t Memory::Mmap(const donky_words& in, int prot) {
  const uint64_t flags = in.word[3];
  constexpr uint64_t kOptional = MAP_FIXED | MAP_NORESERVE | MAP_STACK;
  if ((flags & ~kOptional) != (MAP_PRIVATE | MAP_ANONYMOUS)) return -EPERM;
  const std::optional<uintptr_t> address =
      (flags & MAP_FIXED) != 0
          ? in.word[0]
          : space_.FindFree(PageDown(in.word[0]), PageUp(in.word[1]));
  if (!address) return -ENOMEM;
  const Range range = PagesAt(*address, in.word[1]);
  const int64_t result = Apply(space_.Map(range, prot), range, true);
  return result != 0 ? result : static_cast<int64_t>(*address);
}

// The arena stays one reservation. Mapping and unmapping only change its
// protection and empty its pages, so nothing of the host's can move into it.
int64_t Memory::Apply(AddressSpace::Effect effect, Range range, bool empties) {
  if (effect.verdict == Verdict::kDenied) return -EPERM;
  if (effect.verdict != Verdict::kDone) {
    last_growth_ = effect.verdict;
    return -ENOMEM;
  }
  if (allows_huge_pages_ && empties && effect.held_data)
    SplitHugePagesAround(range);
  if (effect.replaced) {
    broken_ = broken_ || !Clear(range) || !Protect(range);
    return 0;
  }
  broken_ = broken_ ||
            (effect.protection_changed &&
             !backend_->Protect(range, space_.At(range.begin).prot)) ||
            (empties && effect.held_data && !backend_->Discard(range));
  return 0;
}

void Memory::AllowHugePages() {
  if (allows_huge_pages_) return;
  // A kernel that lacks the advice refuses it even for no pages.
  static const bool known = madvise(nullptr, 0, MADV_HUGEPAGE) == 0 &&
                            madvise(nullptr, 0, MADV_COLD) == 0;
  allows_huge_pages_ = known && backend_->AllowHugePages();
  if (!allows_huge_pages_) return;
  for (const auto& [range, page] : space_.Regions(space_.arena())) {
    if (page.use != Use::kOwn || (page.prot & PROT_WRITE) == 0) continue;
    broken_ = broken_ || !backend_->Protect(range, page.prot);
  }
}

// If only part of a huge page is emptied, Linux keeps all of it until memory is
// short. MADV_COLD on a part splits it at once.
void Memory::SplitHugePagesAround(Range range) {
  if (range.begin % kHugePage != 0) {
    backend_->SplitHugePage({range.begin, range.begin + kPageSize});
  }
  if (range.end % kHugePage != 0) {
    backend_->SplitHugePage({range.end - kPageSize, range.end});
  }
}

bool Memory::Clear(Range range) {
  const FileMapping mapping{range};
  return backend_->Map({&mapping, 1}, {}, PROT_NONE);
}

const Memory::View* Memory::Attach(donky_id region, uintptr_t at, size_t size,
                                   donky_error* error) {
  View view{.replaces_own_pages = at != 0};
  if (at == 0 && !FindFreeRange(size, &at, error)) return nullptr;
  view.range = {at, at + size};
  if (!space_.IsReplaceable(view.range)) {
    Fail(error, DONKY_INVALID,
         "a region can replace only whole pages of the caller's own");
    return nullptr;
  }
  if (!Place(view.range, {Use::kLocked}, error)) return nullptr;
  // It matches no protection, so the first Show() maps it.
  view.prot = -1;
  return &(views_[region] = view);
}

// The view is a piece of its own, so these changes cannot add to any count.

bool Memory::Show(donky_id region, int fd, int prot) {
  View& view = views_.at(region);
  if (std::exchange(view.prot, prot) == prot) return true;
  const uint64_t piece = space_.At(view.range.begin).piece;
  space_.Place(view.range, {.use = Use::kLocked, .prot = prot, .piece = piece});
  if (prot == PROT_NONE) return Clear(view.range);
  const FileMapping mapping{view.range};
  return backend_->Map({&mapping, 1}, {fd, true}, prot);
}

// Behind the domain's back, the pages stay taken: it may still point to them.
bool Memory::Detach(donky_id region, bool by_domain) {
  const View view = views_.extract(region).mapped();
  const bool frees = by_domain && !view.replaces_own_pages;
  space_.Place(view.range, {frees ? Use::kFree : Use::kOwn});
  return Clear(view.range);
}

}  // namespace donky
