#include "donky-core/backends/spaces/written-pages.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <string>

namespace donky::spaces {
namespace {

// Bits of an entry in /proc/PID/pagemap.
constexpr uint64_t kPresent = uint64_t{1} << 63;
constexpr uint64_t kSwapped = uint64_t{1} << 62;
constexpr uint64_t kFileOrShared = uint64_t{1} << 61;

// In the /proc of another PID namespace, a space's ID would name a stranger.
bool IsOwnProc() {
  char self[16] = {};
  return readlink("/proc/self", self, sizeof self - 1) > 0 &&
         self == std::to_string(getpid());
}

}  // namespace

std::optional<std::vector<Range>> WrittenPages(pid_t pid,
                                               std::span<const Range> ranges) {
  static const bool is_own_proc = IsOwnProc();
  const std::string path = "/proc/" + std::to_string(pid) + "/pagemap";
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!is_own_proc || !file) return std::nullopt;

  std::vector<Range> written;
  uint64_t entries[2048];
  for (const Range range : ranges) {
    for (uintptr_t at = range.begin; at < range.end;) {
      const std::span part(
          entries, std::min(std::size(entries), (range.end - at) / kPageSize));
      const auto offset = static_cast<off_t>(at / kPageSize * sizeof *entries);
      if (pread(file.get(), part.data(), part.size_bytes(), offset) !=
          static_cast<ssize_t>(part.size_bytes())) {
        return std::nullopt;
      }
      for (const uint64_t entry : part) {
        const uintptr_t page = std::exchange(at, at + kPageSize);
        if ((entry & (kPresent | kSwapped)) == 0 ||
            (entry & kFileOrShared) != 0) {
          continue;
        }
        if (written.empty() || written.back().end != page) {
          written.push_back({page, page});
        }
        written.back().end = at;
      }
    }
  }
  return written;
}

}  // namespace donky::spaces
