// Returns an arena that has no domain to its image. All the while its pages are
// on the host's key, so no domain can see or change them.
#include <cstring>

#include "donky-core/backends/in-process/host-pages.h"
#include "donky-core/backends/in-process/in-process.h"
#include "donky-core/monitor/arena-image.h"

namespace donky {
namespace {

// Goes by the image alone, and trusts no record of what the domain has done.
bool EmptyAllButSaved(const ArenaImage& image, Range own) {
  const Range bridge = ContextLayout(image.layout.first_context).bridge;
  if (!MapInaccessible({bridge}, {})) return false;
  uintptr_t next = own.begin;
  for (const FileMapping& run : image.saved) {
    if (!Advise({next, run.range.begin}, MADV_DONTNEED)) return false;
    next = run.range.end;
  }
  return Advise({next, own.end}, MADV_DONTNEED);
}

bool MapAfresh(const ArenaImage& image) {
  return MapInaccessible({image.arena}, {}) && ShareAnonVma(image.arena) &&
         std::ranges::all_of(image.layout.image, [&](const FileMapping& part) {
           return MapInaccessible(part, {image.kind.image->file.get()});
         });
}

bool CopySaved(const ArenaImage& image, Range own, bool kept) {
  const auto open = [](const FileMapping& run) {
    return SetProtection(run.range, PROT_READ | PROT_WRITE, kHostKey);
  };
  // Opening the whole range is quicker. But strict overcommit refuses it, and
  // where there is no page table yet, Linux could fill it with huge pages.
  if (!(kept && open({own})) && !std::ranges::all_of(image.saved, open))
    return false;
  for (const auto& [range, offset] : image.saved) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): no domain has the arena.
    memcpy(reinterpret_cast<void*>(range.begin), &image.bytes[offset],
           range.size());
  }
  return SetProtection(own, PROT_NONE, kHostKey);
}

}  // namespace

bool RewindKeys(const ArenaImage& image, bool kept) {
  const Range own{std::max(image.arena.begin, image.layout.public_end),
                  image.arena.end};
  return (kept ? EmptyAllButSaved(image, own) : MapAfresh(image)) &&
         CopySaved(image, own, kept);
}

}  // namespace donky
