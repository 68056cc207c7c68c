// Returns an arena that has no domain to its image. All the while its pages are
// on keys that no domain has, so none can see or change them.
#include <cstring>

#include "donky-core/backends/in-process/host-pages.h"
#include "donky-core/backends/in-process/in-process.h"
#include "donky-core/monitor/arena-image.h"

namespace donky {
namespace {

std::vector<FileMapping> SavedIn(const ArenaImage& image, Range within) {
  std::vector<FileMapping> parts;
  for (const auto& [range, offset] : image.saved) {
    const Range part{std::max(range.begin, within.begin),
                     std::min(range.end, within.end)};
    if (part.begin < part.end) {
      parts.push_back({part, offset + (part.begin - range.begin)});
    }
  }
  return parts;
}

bool UnmapBridge(const ArenaImage& image) {
  return MapInaccessible({ContextLayout(image.layout.first_context).bridge},
                         {});
}

bool EmptyAllButSaved(const ArenaImage& image, Range within) {
  const auto empty = [](Range range) {
    return range.size() == 0 || Advise(range, MADV_DONTNEED);
  };
  uintptr_t next = within.begin;
  for (const FileMapping& run : SavedIn(image, within)) {
    if (!empty({next, run.range.begin})) return false;
    next = run.range.end;
  }
  return empty({next, within.end});
}

void CopySaved(const ArenaImage& image, Range within) {
  for (const auto& [range, offset] : SavedIn(image, within)) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): no domain has the arena.
    memcpy(reinterpret_cast<void*>(range.begin), &image.bytes[offset],
           range.size());
  }
}

bool MapAfresh(const ArenaImage& image) {
  return MapInaccessible({image.arena}, {}) && ShareAnonVma(image.arena) &&
         std::ranges::all_of(image.layout.image, [&](const FileMapping& part) {
           return MapInaccessible(part, {image.kind.image->file.get()});
         });
}

bool CopySavedToClosed(const ArenaImage& image, Range own, bool kept) {
  const auto open = [](const FileMapping& run) {
    return SetProtection(run.range, PROT_READ | PROT_WRITE, kHostKey);
  };
  // Opening the whole range is quicker. But strict overcommit refuses it, and
  // where there is no page table yet, Linux could fill it with huge pages.
  if (!(kept && open({own})) && !std::ranges::all_of(image.saved, open))
    return false;
  CopySaved(image, own);
  return SetProtection(own, PROT_NONE, kHostKey);
}

}  // namespace

// It goes by the image alone, and trusts no record of what the domain has done.
bool RewindKeys(const ArenaImage& image, bool kept) {
  const Range own{std::max(image.arena.begin, image.layout.public_end),
                  image.arena.end};
  const bool emptied = kept ? UnmapBridge(image) && EmptyAllButSaved(image, own)
                            : MapAfresh(image);
  return emptied && CopySavedToClosed(image, own, kept);
}

bool RewindOpenArena(const ArenaImage& image, int key, int code_key) {
  const auto rewind = [&image](const AddressSpace::Region& region) {
    if ((region.page.prot & PROT_WRITE) == 0) return true;
    CopySaved(image, region.range);
    return EmptyAllButSaved(image, region.range);
  };
  for (const int each : {key, code_key}) pkey_set(each, 0);
  const bool done =
      UnmapBridge(image) && std::ranges::all_of(image.regions, rewind);
  for (const int each : {key, code_key}) pkey_set(each, PKEY_DISABLE_ACCESS);
  return done;
}

}  // namespace donky
