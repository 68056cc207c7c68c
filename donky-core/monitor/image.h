// The loader's view of an image: an open static-PIE ELF file and its segments.
#ifndef DONKY_MONITOR_IMAGE_H_
#define DONKY_MONITOR_IMAGE_H_

#include <array>
#include <vector>

#include "donky-core/monitor/processor.h"

namespace donky {

constexpr size_t kMaxSegments = 8;
constexpr size_t kHugePage = 2 * kMiB;

struct Segment {
  // Whole pages, relative to the image's base.
  Range pages;
  // How many bytes of `pages` come from the file. The rest are zero.
  size_t file_size;
  uint64_t file_offset;
  int prot;
};

struct Image {
  // The first segment of code that holds several huge pages, or null.
  const Segment* LargeCode() const;
  // For each new domain. Once there have been a few, it asks Linux to keep an
  // image with LargeCode() in huge pages. That spares every domain most of its
  // page faults there, and their page tables.
  void CountUse() const;

  UniqueFd file;
  // Which file that is, and when it last changed.
  std::array<uint64_t, 4> identity{};
  // In ascending order, and disjoint.
  std::vector<Segment> segments;
  uintptr_t entry = 0;
  mutable std::atomic<uint64_t> uses = 0;
};

// Has Linux keep part of a file in huge pages, if it can.
void AskForHugePages(int fd, uint64_t offset, size_t size, int prot);

// The image relocates itself, inside its domain, so only its program headers
// are read here.
bool OpenImage(const char* path, Image* image, donky_error* error);

}  // namespace donky

#endif  // DONKY_MONITOR_IMAGE_H_
