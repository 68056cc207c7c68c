// A libFuzzer target for the loader: whatever it accepts must lie inside its file
// and its arena, with no two parts overlapping.
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "donky-core/monitor/layout.h"

namespace donky {
namespace {

void Check(bool holds, const char* claim) {
  if (holds) return;
  fprintf(stderr, "the loader accepted an image, but not: %s\n", claim);
  abort();
}

void CheckLayout(const Image& image, size_t file_size, size_t slide) {
  constexpr Range kArena{64 * kGiB, 68 * kGiB};
  const Layout layout = PlanLayout(kArena, image, slide);
  uintptr_t end = kArena.begin;
  bool enters_code = false;
  for (const auto& [range, prot] : layout.parts) {
    Check(end <= range.begin && range.begin <= range.end, "parts are in order");
    Check((range.begin | range.end) % kPageSize == 0, "parts are whole pages");
    end = range.end;
    enters_code |= (prot & PROT_EXEC) != 0 && range.Has(layout.entry) &&
                   range.Has(layout.entry + DONKY_TRAP_OFFSET);
  }
  Check(enters_code, "it starts in its code");
  Check(end <= layout.first_context &&
            layout.first_context + ContextLayout::kSize <= kArena.end,
        "it fits its arena");
  for (const auto& [range, offset] : layout.image) {
    Check(kArena.begin <= range.begin && range.begin <= range.end &&
              range.end < layout.stack.begin,
          "the file is mapped below the stack");
    Check(offset % kPageSize == 0 && offset + range.size() <= PageUp(file_size),
          "only pages of the file are mapped");
  }
}

}  // namespace
}  // namespace donky

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const donky::UniqueFd file(memfd_create("image", MFD_CLOEXEC));
  static const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  if (ftruncate(file.get(), 0) != 0 ||
      pwrite(file.get(), data, size, 0) != static_cast<ssize_t>(size)) {
    abort();
  }
  donky::Image image;
  donky_error error{};
  if (donky::OpenImage(path.c_str(), &image, &error)) {
    donky::CheckLayout(image, size, 0);
    donky::CheckLayout(image, size, donky::kMaxSlide - donky::kPageSize);
  }
  return 0;
}
