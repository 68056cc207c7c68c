#include "donky-core/monitor/arena-image.h"

#include <cstring>

namespace donky {
namespace {

// malloc() may keep a freed block of this size in memory for good.
void Free(ArenaImage* image) {
  char* data = image->bytes.data();
  char* begin = __builtin_align_up(data, kPageSize);
  char* end = __builtin_align_down(data + image->bytes.size(), kPageSize);
  if (begin < end)
    madvise(begin, static_cast<size_t>(end - begin), MADV_DONTNEED);
  delete image;
}

}  // namespace

std::shared_ptr<const ArenaImage> ArenaImage::From(const Snapshot& snapshot) {
  static constexpr char kZeros[kPageSize] = {};
  ArenaImage image{snapshot.kind, snapshot.arena, snapshot.layout,
                   snapshot.regions, snapshot.state};
  std::vector<char>& bytes = image.bytes;
  bytes.resize(snapshot.file_size);
  if (pread(snapshot.file.get(), bytes.data(), bytes.size(), 0) !=
      std::ssize(bytes)) {
    return nullptr;
  }
  // An emptied page is zeros, except where the image's file is underneath.
  const uintptr_t end_of_file = image.layout.image.back().range.end;
  for (const auto& [range, first] : snapshot.saved) {
    for (uintptr_t at = range.begin; at < range.end; at += kPageSize) {
      const uint64_t offset = first + (at - range.begin);
      if (at >= end_of_file && memcmp(&bytes[offset], kZeros, kPageSize) == 0) {
        continue;
      }
      if (at == range.begin || image.saved.empty() ||
          image.saved.back().range.end != at) {
        image.saved.push_back({{at, at}, offset});
      }
      image.saved.back().range.end = at + kPageSize;
    }
  }
  return {new ArenaImage(std::move(image)), Free};
}

}  // namespace donky
