// The calls that take a path, made on exactly the path that was allowed.
//
// The folder is opened without following any symbolic link, and so is the name
// in it. If a part of the path has become a link since it was resolved, the
// call fails with ELOOP.
#ifndef DONKY_FILTER_PLACE_H_
#define DONKY_FILTER_PLACE_H_

#include <sys/stat.h>

#include <cerrno>
#include <span>

#include "donky-core/filter/paths.h"
#include "donky-core/monitor/base.h"

namespace donky {

// What a function of libc returned, as the kernel would have.
inline int64_t OrErrno(int64_t result) { return result < 0 ? -errno : result; }

// Every method returns its call's result, or -errno.
class Place {
 public:
  // Unless `follow`, the last part may be a symbolic link.
  Place(const Path& path, bool follow);

  int64_t Open(int flags, mode_t mode, UniqueFd* file) const;
  int64_t Status(struct stat* status) const;
  int64_t Access(int mode) const;
  int64_t ReadLink(std::span<char> target) const;
  int64_t MakeFolder(mode_t mode) const;
  int64_t Remove(int flags) const;
  int64_t Rename(const Place& to) const;

 private:
  int64_t Find(const Path& path, bool follow);
  int64_t CheckMovable() const;

  UniqueFd folder_;
  std::string name_;
  // All zeros if nothing has the name.
  struct stat status_{};
  bool names_folder_;
  int64_t failure_;
};

}  // namespace donky

#endif  // DONKY_FILTER_PLACE_H_
