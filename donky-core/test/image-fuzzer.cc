// A libFuzzer target for the loader: whatever it accepts must lie inside its
// file and its arena, with no two parts overlapping.
#include <elf.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "donky-core/monitor/layout.h"

namespace donky {
namespace {

struct Tally {
  ~Tally() {
    fprintf(stderr, "The loader accepted %zu of %zu inputs.\n", accepted,
            tried);
  }

  size_t tried = 0;
  size_t accepted = 0;
} tally;

// The smallest image that has code and data.
constexpr struct {
  Elf64_Ehdr elf{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                 .e_type = ET_DYN,
                 .e_machine = EM_X86_64,
                 .e_phoff = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 2};
  Elf64_Phdr code{PT_LOAD, PF_R | PF_X, 0, 0, 0, 100, 100};
  Elf64_Phdr data{PT_LOAD, PF_R | PF_W, 100, 0x1064, 0, 20, 0x2000};
} kSeed;

void Check(bool holds, const char* claim) {
  if (holds) return;
  fprintf(stderr, "the loader accepted an image, but not: %s\n", claim);
  abort();
}

void CheckLayout(const Image& image, size_t file_size, size_t slide) {
  constexpr Range kArena{64 * kGiB, 68 * kGiB};
  const Layout layout = ComputeLayout(kArena, image, slide);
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

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// An input that is too short for an image starts again from a good one, so no
// corpus is needed.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                          size_t max_size, unsigned /*seed*/) {
  if (size < sizeof(Elf64_Ehdr) && max_size >= sizeof donky::kSeed) {
    size = sizeof donky::kSeed;
    memcpy(data, &donky::kSeed, size);
  }
  return LLVMFuzzerMutate(data, size, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const donky::UniqueFd file(memfd_create("image", MFD_CLOEXEC));
  static const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  if (ftruncate(file.get(), 0) != 0 ||
      pwrite(file.get(), data, size, 0) != static_cast<ssize_t>(size)) {
    abort();
  }
  donky::tally.tried++;
  donky::Image image;
  donky_error error{};
  if (donky::OpenImage(path.c_str(), &image, &error)) {
    donky::tally.accepted++;
    donky::CheckLayout(image, size, 0);
    donky::CheckLayout(image, size, donky::kMaxSlide - donky::kPageSize);
  }
  return 0;
}
