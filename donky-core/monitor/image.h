// The loader's view of an image: an open static-PIE ELF file and its segments.
#ifndef DONKY_MONITOR_IMAGE_H_
#define DONKY_MONITOR_IMAGE_H_

#include <vector>

#include "donky-core/monitor/processor.h"

namespace donky {

constexpr size_t kMaxSegments = 8;
constexpr size_t kMaxImageSize = kArenaUnit / 2;

struct Segment {
  // Whole pages, relative to the image's base.
  Range pages;
  // How many bytes of `pages` come from the file. The rest are zero.
  size_t file_size;
  uint64_t file_offset;
  int prot;
};

struct Image {
  UniqueFd file;
  // In ascending order, and disjoint.
  std::vector<Segment> segments;
  uintptr_t entry = 0;
};

// The image relocates itself, inside its domain, so only its program headers
// are read here.
bool OpenImage(const char* path, Image* image, donky_error* error);

}  // namespace donky

#endif  // DONKY_MONITOR_IMAGE_H_
