// Returns an arena that has no domain to its image. All the while its pages are
// on keys that no domain has, so none can see or change them. It goes by the
// image alone, and trusts no record of what the last domain has done.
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

Range OwnRange(const ArenaImage& image) {
  return {std::max(image.arena.begin, image.layout.public_end),
          image.arena.end};
}

void* BytesAt(Range range) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): no domain has the arena.
  return reinterpret_cast<void*>(range.begin);
}

bool EmptyAllButSaved(const ArenaImage& image) {
  const Range bridge = ContextLayout(image.layout.first_context).bridge;
  if (!MapInaccessible({bridge}, {})) return false;
  uintptr_t next = OwnRange(image).begin;
  for (const FileMapping& run : image.saved) {
    if (!Advise({next, run.range.begin}, MADV_DONTNEED)) return false;
    next = run.range.end;
  }
  return Advise({next, image.arena.end}, MADV_DONTNEED);
}

void CopySaved(const ArenaImage& image, Range within) {
  for (const auto& [range, offset] : SavedIn(image, within)) {
    memcpy(BytesAt(range), &image.bytes[offset], range.size());
  }
}

bool MapAfresh(const ArenaImage& image) {
  return MapInaccessible({image.arena}, {}) && ShareAnonVma(image.arena) &&
         std::ranges::all_of(image.layout.image, [&](const FileMapping& part) {
           return MapInaccessible(part, {image.kind.image->file.get()});
         });
}

bool CopySavedToClosed(const ArenaImage& image, bool kept) {
  const Range own = OwnRange(image);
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

bool RewindKeys(const ArenaImage& image, bool kept) {
  return (kept ? EmptyAllButSaved(image) : MapAfresh(image)) &&
         CopySavedToClosed(image, kept);
}

bool RewindOpenArena(const ArenaImage& image, int key, int code_key) {
  const auto restore = [&image](const AddressSpace::Region& region) {
    const int prot = region.page.prot;
    if ((prot & PROT_WRITE) != 0) {
      CopySaved(image, region.range);
      return true;
    }
    return std::ranges::all_of(
        SavedIn(image, region.range), [&](const FileMapping& run) {
          return prot != PROT_NONE &&
                 memcmp(BytesAt(run.range), &image.bytes[run.offset],
                        run.range.size()) == 0;
        });
  };
  for (const int each : {key, code_key}) pkey_set(each, 0);
  const bool done =
      EmptyAllButSaved(image) && std::ranges::all_of(image.regions, restore);
  for (const int each : {key, code_key}) pkey_set(each, PKEY_DISABLE_ACCESS);
  return done;
}

}  // namespace donky
