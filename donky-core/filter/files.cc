// The system calls that the monitor makes for a domain. Every function here
// returns its call's result, or -errno.
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cstdio>
#include <optional>

#include "donky-core/filter/call.h"
#include "donky-core/filter/filter.h"
#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

int64_t OrErrno(int64_t result) { return result < 0 ? -errno : result; }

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

// Exactly the path that was allowed. The folder is opened without following any
// symbolic link, and so is the name in it. If a part of the path has become a
// link since it was resolved, Find() fails with ELOOP.
struct Place {
  // Unless `follow`, the last part may be a symbolic link.
  int64_t Find(const Path& path, bool follow);

  // A domain that could move a device could put it under a name that Open() has
  // just checked.
  bool IsMovable() const {
    const mode_t mode = status.st_mode;
    return mode == 0 || S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode);
  }

  UniqueFd folder;
  std::string name;
  // All zeros if nothing has the name.
  struct stat status{};
};

int64_t Place::Find(const Path& path, bool follow) {
  if (path.problem != 0) return -path.problem;
  const size_t start = path.text.rfind('/') + 1;
  const std::string above = path.text.substr(0, start);
  name = start < path.text.size() ? path.text.substr(start) : ".";

  const open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                     .resolve = RESOLVE_NO_SYMLINKS};
  const int64_t opened =
      OrErrno(syscall(SYS_openat2, AT_FDCWD, above.c_str(), &how, sizeof how));
  if (opened < 0) return opened;
  folder = UniqueFd(static_cast<int>(opened));
  if (!StoresFiles(folder)) return -EPERM;

  // O_PATH does not start a device's driver. The name may be a mount point.
  const UniqueFd node(
      openat(folder.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!node) return errno == ENOENT ? 0 : -errno;
  if (!StoresFiles(node) || fstat(node.get(), &status) != 0) return -EPERM;
  if (follow && S_ISLNK(status.st_mode)) return -ELOOP;
  return path.names_folder && !S_ISDIR(status.st_mode) ? -ENOTDIR : 0;
}

int64_t Open(const Call& call, const Place& place, OpenFile* file) {
  file->path = call.path(0).text;
  file->flags = call.value<int>(2);
  if (call.path(0).names_folder && (file->flags & O_CREAT) != 0) return -EISDIR;
  struct stat status = place.status;
  if (status.st_mode != 0 && !S_ISLNK(status.st_mode) && !MayOpen(status)) {
    return -EPERM;
  }
  const int fd =
      openat(place.folder.get(), place.name.c_str(),
             file->flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
             call.value<mode_t>(3));
  if (fd < 0) return -errno;
  file->fd = UniqueFd(fd);
  // Another program may have replaced it since Find().
  return fstat(fd, &status) == 0 && MayOpen(status) && StoresFiles(file->fd)
             ? 0
             : -EPERM;
}

int64_t AddDescriptor(const Call& call, const Place& place,
                      Descriptors* descriptors) {
  auto file = std::make_shared<OpenFile>();
  if (!DescriptorQuota().Take(1, &file->reservation, nullptr)) return -ENFILE;
  const int number = descriptors->Reserve();
  if (number < 0) return number;
  const int64_t failure = Open(call, place, file.get());
  descriptors->Settle(number, failure == 0 ? std::move(file) : nullptr);
  return failure == 0 ? number : failure;
}

int64_t Rename(const Place& from, const Path& path) {
  if (!from.IsMovable()) return -EPERM;
  Place to;
  if (const int64_t failure = to.Find(path, false)) return failure;
  if (!to.IsMovable()) return -EPERM;
  if (from.status.st_mode == 0) return -ENOENT;
  if (path.names_folder && !S_ISDIR(from.status.st_mode)) return -ENOTDIR;
  return OrErrno(renameat(from.folder.get(), from.name.c_str(), to.folder.get(),
                          to.name.c_str()));
}

int64_t MakeOnPath(Call& call, Descriptors* descriptors) {
  Place place;
  if (const int64_t failure = place.Find(call.path(0), call.follows())) {
    return failure;
  }
  const int folder = place.folder.get();
  const char* name = place.name.c_str();
  std::string& buffer = call.buffer();
  switch (call.request().number) {
    case SYS_openat:
      return AddDescriptor(call, place, descriptors);
    case SYS_newfstatat:
      buffer.assign(reinterpret_cast<char*>(&place.status),
                    sizeof place.status);
      return place.status.st_mode != 0 ? 0 : -ENOENT;
    case SYS_faccessat:
      return OrErrno(faccessat(folder, name, call.value<int>(2),
                               AT_EACCESS | AT_SYMLINK_NOFOLLOW));
    case SYS_readlinkat:
      return OrErrno(readlinkat(folder, name, buffer.data(), buffer.size()));
    case SYS_mkdirat:
      return OrErrno(mkdirat(folder, name, call.value<mode_t>(2)));
    case SYS_unlinkat:
      if (!place.IsMovable()) return -EPERM;
      return OrErrno(unlinkat(folder, name, call.value<int>(2)));
    case SYS_renameat:
      return Rename(place, call.path(1));
    default:
      return -EPERM;
  }
}

// Makes a call that the filter has allowed.
int64_t Make(Call& call, Descriptors* descriptors) {
  const Signature* signature = SignatureOf(call.request().number);
  if (signature == nullptr) return -EPERM;
  if (signature->arguments[0] == Argument::kFolder) {
    return MakeOnPath(call, descriptors);
  }
  const auto& [a, b, c, d, e, f] = call.kernel_words().word;
  return OrErrno(syscall(call.request().number, a, b, c, d, e, f));
}

// What fdopen() and fdopendir() ask of fcntl(). It needs no call of the kernel.
std::optional<int64_t> Describe(const OpenFile* file, int command) {
  if (file == nullptr) return std::nullopt;
  if (command == F_GETFL) return file->flags & (O_ACCMODE | O_APPEND);
  if (command == F_GETFD) return FD_CLOEXEC;
  if (command == F_SETFD) return 0;
  return std::nullopt;
}

}  // namespace

int64_t Filter::Serve(donky_id domain, uint32_t number, const donky_words& in,
                      Bridge* bridge, Descriptors* descriptors) const {
  const auto first = static_cast<int>(in.word[0]);
  if (number == SYS_close) return descriptors->Close(first) ? 0 : -EBADF;
  if (number == SYS_fcntl) {
    const std::optional<int64_t> answer =
        Describe(descriptors->Find(first).get(), static_cast<int>(in.word[1]));
    if (answer) return *answer;
  }
  if (!Considers(number)) return -EPERM;

  Call call(domain, number);
  if (const int64_t failure = call.Copy(in, *bridge, *descriptors)) {
    return failure;
  }
  const int64_t verdict = Decide(call.request());
  if (verdict != DONKY_FILTER_ALLOW) return verdict;
  const int64_t result = Make(call, descriptors);
  if (result >= 0) bridge->WriteIo(call.Output(static_cast<size_t>(result)));
  return result;
}

}  // namespace donky
