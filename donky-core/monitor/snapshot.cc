#include "donky-core/monitor/snapshot.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "donky-core/monitor/quota.h"

namespace donky {

bool Snapshot::Open(donky_error* error) {
  if (!DescriptorQuota().Take(1, &descriptor, error)) return false;
  file =
      UniqueFd(memfd_create("donky-snapshot", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  return file || FailErrno(error, errno, "save the domain's memory");
}

bool Snapshot::Add(uintptr_t address, const char* page, donky_error* error) {
  constexpr size_t kMaxGap = 256 * kKiB;
  if (saved.empty() || saved.back().range.end < barrier ||
      address - saved.back().range.end > kMaxGap) {
    saved.push_back({{address, address}, file_size});
  }
  FileMapping& run = saved.back();
  run.range.end = address + kPageSize;
  file_size = run.offset + run.range.size();
  return pwrite(file.get(), page, kPageSize,
                static_cast<off_t>(file_size - kPageSize)) == kPageSize ||
         FailErrno(error, errno, "save the domain's memory");
}

// Mapping many pages of one huge page is much quicker than mapping as many
// small ones, and every clone does that. Not every kernel can gather them.
void Snapshot::Gather() {
  const size_t size =
      std::min(__builtin_align_up(file_size, kHugePage), 4 * kHugePage);
  if (file_size < kHugePage ||
      ftruncate(file.get(), static_cast<off_t>(std::max(size, file_size))) != 0)
    return;
  AskForHugePages(file.get(), 0, size, PROT_READ);
}

bool Snapshot::Finish(const Memory& memory, donky_error* error) {
  using Use = AddressSpace::Use;
  using Verdict = AddressSpace::Verdict;
  AddressSpace space(arena, memory.space().max_regions(), {});
  const auto place = [&](Range range, const AddressSpace::Page& page) {
    return space.Place(range, page) == Verdict::kDone;
  };
  // Pieces are numbered afresh. The arena's own is 1, and the loader's keep one
  // each.
  bool fits = place(arena, {.piece = 1});
  for (auto [range, page] : regions) {
    // The context and the views are placed again.
    if (page.use == Use::kLocked) page = {Use::kOwn};
    page.from_file = false;
    page.piece = page.use == Use::kPinned ? 0 : 1;
    fits = fits && place(range, page);
  }
  for (const FileMapping& run : saved) {
    uint64_t piece = 0;
    for (auto [range, page] : space.Regions(run.range)) {
      page.from_file = true;
      page.piece = piece;
      fits = fits && place(range, page);
      piece = space.At(range.begin).piece;
    }
  }
  // The margin is for the context and the views.
  if (!fits || space.regions() + 2 * views.size() + 8 > space.max_regions()) {
    return memory.ExplainShortage(Verdict::kTooManyRegions, error);
  }
  mapped_regions = space.Regions(arena);
  // From here on nothing can change the file, whoever has a descriptor of it.
  return fcntl(file.get(), F_ADD_SEALS,
               F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) == 0 ||
         FailErrno(error, errno, "seal the domain's saved memory");
}

bool Snapshot::MapInto(Memory* memory, donky_error* error) const {
  return memory->Assign(mapped_regions, error) &&
         (memory->backend()->Map(saved, {file.get()}, PROT_NONE) ||
          FailErrno(error, errno, "map the domain's saved memory"));
}

}  // namespace donky
