#include "donky-core/filter/paths.h"

#include <linux/magic.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "donky/abi.h"

namespace donky {
namespace {

// The same as the kernel's.
constexpr int kMaxLinks = 40;

// In this file the root is the empty string, so that every part has a slash
// before it.
const char* OrRoot(const std::string& path) {
  return path.empty() ? "/" : path.c_str();
}

// Moves the first part of `rest` onto `path`. Returns whether it was a name.
bool Step(std::string* path, std::string_view* rest) {
  const std::string_view part = rest->substr(0, rest->find('/'));
  rest->remove_prefix(std::min(part.size() + 1, rest->size()));
  if (part == ".." && !path->empty()) path->resize(path->rfind('/'));
  if (part.empty() || part == "." || part == "..") return false;
  path->append("/").append(part);
  return true;
}

std::string Join(std::string path, std::string_view rest) {
  while (!rest.empty()) Step(&path, &rest);
  return path;
}

bool IsInKernel(const std::string& folder) {
  struct statfs system{};
  return statfs(OrRoot(folder), &system) == 0 && !StoresFiles(system);
}

// Moves parts from `pending` to `done` for as long as they exist, and returns
// the path's problem.
int Walk(std::string* done, std::string* pending, bool follow) {
  std::string_view rest = *pending;
  const auto stop = [&](int problem) {
    *pending = std::string(rest);
    return problem;
  };
  for (int links = 0; !rest.empty();) {
    if (!Step(done, &rest)) continue;
    if (rest.empty() && !follow) break;
    char target[DONKY_PATH_SIZE];
    const ssize_t size = readlink(done->c_str(), target, sizeof target);
    const int number = size < 0 ? errno : 0;
    if (number == EINVAL) continue;
    // The links in /proc lead to the host's open files, and even a missing name
    // there tells which processes there are.
    const std::string folder = done->substr(0, done->rfind('/'));
    if (IsInKernel(folder)) return stop(EPERM);
    // The call may be about to create the last part.
    if (size <= 0) return stop(rest.empty() && number == ENOENT ? 0 : number);
    if (++links > kMaxLinks) return stop(ELOOP);
    done->resize(target[0] == '/' ? 0 : folder.size());
    std::string next(target, static_cast<size_t>(size));
    *pending = std::move(next.append("/").append(rest));
    rest = *pending;
  }
  return stop(0);
}

}  // namespace

std::string WorkingFolder() {
  char folder[DONKY_PATH_SIZE];
  return getcwd(folder, sizeof folder) != nullptr ? folder : "";
}

bool NamesFolder(std::string_view path) {
  return path.ends_with('/') || path.ends_with("/.") || path.ends_with("/..");
}

Path Resolve(std::string_view path, bool follow) {
  std::string done;
  std::string pending = Join("", path);
  const int problem = Walk(&done, &pending, follow);
  return {OrRoot(Join(std::move(done), pending)), NamesFolder(path), problem};
}

bool IsBeneath(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (folder == "/" || path.size() == folder.size() ||
          path[folder.size()] == '/');
}

// The kernel's own file systems have no blocks. Going by that, and not by a
// list of them, also refuses those that are yet to be written.
bool StoresFiles(const struct statfs& system) {
  switch (system.f_type) {
    case FUSE_SUPER_MAGIC:
    case NFS_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case RAMFS_MAGIC:
    case TMPFS_MAGIC:
    case V9FS_MAGIC:
      return true;
    case EFIVARFS_MAGIC:
      return false;
    default:
      return system.f_blocks != 0;
  }
}

}  // namespace donky
