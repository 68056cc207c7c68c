#include "donky-core/filter/place.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <cstdio>

namespace donky {
namespace {

bool StoresFiles(const UniqueFd& fd) {
  struct statfs system{};
  return fstatfs(fd.get(), &system) == 0 && donky::StoresFiles(system);
}

// Other devices reach hardware or memory, and FIFOs and sockets reach other
// programs and can block for ever.
bool MayOpen(const struct stat& status) {
  const dev_t device = status.st_rdev;
  return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
         (S_ISCHR(status.st_mode) && (device == makedev(1, 3) ||  // null
                                      device == makedev(1, 5) ||  // zero
                                      device == makedev(1, 9)));  // urandom
}

}  // namespace

Place::Place(const Path& path, bool follow)
    : names_folder_(path.names_folder), failure_(Find(path, follow)) {}

int64_t Place::Find(const Path& path, bool follow) {
  if (path.problem != 0) return -path.problem;
  const size_t start = path.text.rfind('/') + 1;
  const std::string folder = path.text.substr(0, start);
  name_ = start < path.text.size() ? path.text.substr(start) : ".";

  const open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                     .resolve = RESOLVE_NO_SYMLINKS};
  const int64_t opened =
      OrErrno(syscall(SYS_openat2, AT_FDCWD, folder.c_str(), &how, sizeof how));
  if (opened < 0) return opened;
  folder_ = UniqueFd(static_cast<int>(opened));
  if (!StoresFiles(folder_)) return -EPERM;

  // O_PATH does not start a device's driver. The name may be a mount point.
  const UniqueFd node(
      openat(folder_.get(), name_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!node) return errno == ENOENT ? 0 : -errno;
  if (!StoresFiles(node) || fstat(node.get(), &status_) != 0) return -EPERM;
  if (follow && S_ISLNK(status_.st_mode)) return -ELOOP;
  return names_folder_ && !S_ISDIR(status_.st_mode) ? -ENOTDIR : 0;
}

int64_t Place::Open(int flags, mode_t mode, UniqueFd* file) const {
  if (failure_ != 0) return failure_;
  if (names_folder_ && (flags & O_CREAT) != 0) return -EISDIR;
  if (status_.st_mode != 0 && !S_ISLNK(status_.st_mode) && !MayOpen(status_)) {
    return -EPERM;
  }
  UniqueFd fd(openat(folder_.get(), name_.c_str(),
                     flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                     mode));
  if (!fd) return -errno;
  // Another program may have replaced it since Find().
  struct stat status{};
  if (fstat(fd.get(), &status) != 0 || !MayOpen(status) || !StoresFiles(fd)) {
    return -EPERM;
  }
  *file = std::move(fd);
  return 0;
}

int64_t Place::Status(struct stat* status) const {
  if (failure_ != 0) return failure_;
  *status = status_;
  return status_.st_mode != 0 ? 0 : -ENOENT;
}

int64_t Place::Access(int mode) const {
  if (failure_ != 0) return failure_;
  return OrErrno(faccessat(folder_.get(), name_.c_str(), mode,
                           AT_EACCESS | AT_SYMLINK_NOFOLLOW));
}

int64_t Place::ReadLink(std::span<char> target) const {
  if (failure_ != 0) return failure_;
  return OrErrno(
      readlinkat(folder_.get(), name_.c_str(), target.data(), target.size()));
}

int64_t Place::MakeFolder(mode_t mode) const {
  if (failure_ != 0) return failure_;
  return OrErrno(mkdirat(folder_.get(), name_.c_str(), mode));
}

// A domain that could move a device could put it under a name that Open() has
// just checked.
int64_t Place::CheckMovable() const {
  if (failure_ != 0) return failure_;
  const mode_t mode = status_.st_mode;
  return mode == 0 || S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) ? 0
                                                                      : -EPERM;
}

int64_t Place::Remove(int flags) const {
  if (const int64_t failure = CheckMovable()) return failure;
  return OrErrno(unlinkat(folder_.get(), name_.c_str(), flags));
}

int64_t Place::Rename(const Place& to) const {
  if (const int64_t failure = CheckMovable()) return failure;
  if (const int64_t failure = to.CheckMovable()) return failure;
  if (status_.st_mode == 0) return -ENOENT;
  if (to.names_folder_ && !S_ISDIR(status_.st_mode)) return -ENOTDIR;
  return OrErrno(renameat(folder_.get(), name_.c_str(), to.folder_.get(),
                          to.name_.c_str()));
}

}  // namespace donky
