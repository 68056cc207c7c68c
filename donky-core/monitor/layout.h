// Where things go in a domain's arena. Pure.
//
//   arena.begin                                                   arena.end
//   | slide | gap | image | gap | stack | context | ...           <- mmap |
//
//   a context:  | gap | signal stack | bridge |
//
// The gaps are never accessible, so an overrun faults. The domain's own
// mappings, its regions and its further contexts grow down from the top, which
// leaves room for V8 to put its code range within a direct jump of the image.
#ifndef DONKY_MONITOR_LAYOUT_H_
#define DONKY_MONITOR_LAYOUT_H_

#include <vector>

#include "donky-core/monitor/image.h"

namespace donky {

constexpr size_t kMaxSlide = kArenaUnit;
constexpr size_t kGap = kMiB;

struct FileMapping {
  Range range;
  uint64_t offset;
};

struct ContextLayout {
  // It is small, so that the stack's top and the bridge share a page table.
  static constexpr size_t kGapSize = 64 * kKiB;
  static constexpr size_t kSize =
      kGapSize + DONKY_SIGNAL_STACK_SIZE + sizeof(donky_bridge);

  explicit ContextLayout(uintptr_t begin)
      : gap{begin, begin + kGapSize},
        signal_stack{gap.end, gap.end + DONKY_SIGNAL_STACK_SIZE},
        bridge{signal_stack.end, begin + kSize} {}

  Range gap;
  Range signal_stack;
  Range bridge;
};

struct Layout {
  struct Part {
    Range range;
    int prot;
  };

  Range stack;
  uintptr_t first_context = 0;
  uintptr_t entry = 0;
  // The end of the read-only segments that a public image begins with, or 0.
  // Below it there is nothing else but gaps.
  uintptr_t public_end = 0;
  // The parts of the arena that the image file backs.
  std::vector<FileMapping> image;
  // Everything below the first context, gaps included.
  std::vector<Part> parts;
};

// `slide` is a whole number of pages, less than kMaxSlide.
Layout ComputeLayout(Range arena, const Image& image, size_t slide,
                     bool is_public = false);

}  // namespace donky

#endif  // DONKY_MONITOR_LAYOUT_H_
