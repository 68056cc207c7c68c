// Turns a path as a domain wrote it into the one that its filter is asked
// about.
#ifndef DONKY_FILTER_PATHS_H_
#define DONKY_FILTER_PATHS_H_

#include <sys/statfs.h>

#include <string>
#include <string_view>

namespace donky {

struct Path {
  // Absolute, with no empty, "." or ".." part.
  std::string text;
  // Whether it was written as only a folder can be, such as with a final slash.
  bool names_folder = false;
  // An errno that the call must fail with. It tells of what exists, so the
  // domain hears of it only if the filter allows `text`.
  int problem = 0;
};

// Empty if it has been removed.
std::string WorkingFolder();

bool NamesFolder(std::string_view path);

// Replaces the symbolic links in an absolute `path`, the last part only if
// `follow`. What does not exist stays as it is written.
//
// A ".." in `path` itself cancels the name before it, unseen. Otherwise
// "/denied/guess/../../allowed" would tell whether the guess was right.
Path Resolve(std::string_view path, bool follow);

// Whether `path` is `folder` or inside it. Both are resolved.
bool IsBeneath(std::string_view path, std::string_view folder);

// False for file systems that are windows into the kernel, such as proc.
bool StoresFiles(const struct statfs& system);

}  // namespace donky

#endif  // DONKY_FILTER_PATHS_H_
