// Where things go in a domain's arena. Pure.
//
//   arena.begin                                                    arena.end
//   | slide | gap | image | gap | bridge | gap | stack | gap | ...  <- mmap |
//
// The gaps are never accessible, so an overrun faults. The domain's own
// mappings grow down from the top, which leaves room for V8 to put its code
// range within a direct jump of the image.
#ifndef DONKY_MONITOR_LAYOUT_H_
#define DONKY_MONITOR_LAYOUT_H_

#include <vector>

#include "donky-core/monitor/address-space.h"
#include "donky-core/monitor/image.h"

namespace donky {

constexpr size_t kMaxSlide = kGiB;

struct FileMapping {
  Range range;
  uint64_t offset;
};

struct Layout {
  Range arena;
  Range bridge;
  Range stack;
  uintptr_t entry = 0;
  // The parts of the arena that the image file backs.
  std::vector<FileMapping> image;
  // Everything that the loader places, gaps included.
  std::vector<AddressSpace::Region> pinned;
};

// `slide` is a whole number of pages, less than kMaxSlide.
Layout PlanLayout(Range arena, const Image& image, size_t slide);

}  // namespace donky

#endif  // DONKY_MONITOR_LAYOUT_H_
