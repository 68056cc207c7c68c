#include "donky-core/monitor/layout.h"

#include <sys/mman.h>

namespace donky {

static_assert(sizeof(donky_bridge) % kPageSize == 0);

Layout ComputeLayout(Range arena, const Image& image, size_t slide,
                     bool is_public) {
  Layout layout;
  if (const Segment* code = image.LargeCode()) {
    // A huge page must be as aligned in memory as it is in the file.
    slide = __builtin_align_down(slide, kHugePage) +
            (code->file_offset - code->pages.begin - kGap) % kHugePage;
  }
  uintptr_t next = arena.begin;
  const auto place = [&](size_t size, int prot) {
    const Range range{next, next + size};
    if (size != 0) layout.parts.push_back({range, prot});
    next = range.end;
    return range;
  };

  const uintptr_t base = place(slide + kGap, PROT_NONE).end;
  layout.entry = base + image.entry;
  for (const Segment& segment : image.segments) {
    place(base + segment.pages.begin - next, PROT_NONE);
    const uintptr_t begin = place(segment.pages.size(), segment.prot).begin;
    is_public = is_public && (segment.prot & PROT_WRITE) == 0;
    if (is_public) layout.public_end = next;
    if (segment.file_size == 0) continue;
    layout.image.push_back(
        {{begin, begin + segment.file_size}, segment.file_offset});
  }
  place(kGap, PROT_NONE);
  layout.stack = place(DONKY_STACK_SIZE, PROT_READ | PROT_WRITE);
  layout.first_context = next;
  return layout;
}

}  // namespace donky
