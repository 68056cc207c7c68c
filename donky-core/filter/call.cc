#include "donky-core/filter/call.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace donky {
namespace {

// glibc defines O_LARGEFILE as 0, but other C libraries pass the kernel's.
constexpr int kLargeFile = 0100000;
constexpr int kOpenFlags = O_ACCMODE | O_APPEND | O_CLOEXEC | O_CREAT |
                           O_DIRECTORY | O_EXCL | O_NOATIME | O_NOCTTY |
                           O_NOFOLLOW | O_NONBLOCK | O_SYNC | O_TRUNC |
                           kLargeFile;

uint64_t ScalarOf(Argument kind, uint64_t word) {
  switch (kind) {
    case Argument::kInt:
    case Argument::kFile:
    case Argument::kFolder:
      return static_cast<uint32_t>(word);
    case Argument::kLong:
      return word;
    case Argument::kSize:
      return std::min<uint64_t>(word, DONKY_IO_SIZE);
    default:
      return 0;
  }
}

int64_t CheckOpenFlags(int flags) {
  // What tmpfile() falls back from.
  if ((flags & O_TMPFILE) == O_TMPFILE) return -EOPNOTSUPP;
  const int access = flags & O_ACCMODE;
  // Linux creates and truncates even for O_RDONLY, which would get past a
  // filter that looks only at the access mode.
  const bool sly = access == O_RDONLY && (flags & (O_CREAT | O_TRUNC)) != 0;
  return (flags & ~kOpenFlags) != 0 || access == O_ACCMODE || sly ? -EINVAL : 0;
}

}  // namespace

int64_t Call::Copy(const donky_words& in, const Bridge& bridge,
                   const Descriptors& descriptors) {
  const Signature* signature = SignatureOf(request_.number);
  for (size_t i = 0; i < DONKY_WORD_COUNT; ++i) {
    request_.arguments[i].value =
        signature != nullptr ? ScalarOf(signature->arguments[i], in.word[i])
                             : in.word[i];
  }
  if (signature == nullptr) return 0;
  if (const int64_t failure = CheckFlags()) return failure;

  size_t paths = 0;
  for (size_t i = 0; i < DONKY_WORD_COUNT; ++i) {
    const Argument kind = signature->arguments[i];
    kernel_words_.word[i] = value<uint64_t>(i);
    if (kind == Argument::kFile || kind == Argument::kFolder) {
      files_[i] = descriptors.Find(value<int>(i));
      if (files_[i] != nullptr) {
        Show(i, files_[i]->path);
        kernel_words_.word[i] = static_cast<uint64_t>(files_[i]->fd.get());
      } else if (kind == Argument::kFile) {
        return -EBADF;
      }
    } else if (kind == Argument::kPath) {
      if (const int64_t failure = CopyPath(i, paths++, bridge)) return failure;
    } else if (kind == Argument::kIn || kind == Argument::kOut ||
               kind == Argument::kStatus) {
      const size_t size = kind == Argument::kStatus ? sizeof(struct stat)
                                                    : value<size_t>(i + 1);
      // getdents64 leaves gaps, which must not show what the host had there.
      buffer_ =
          kind == Argument::kIn ? bridge.ReadIo(size) : std::string(size, '\0');
      buffer_kind_ = kind;
      kernel_words_.word[i] = reinterpret_cast<uintptr_t>(buffer_.data());
      if (kind == Argument::kIn) Show(i, buffer_);
    }
  }
  return 0;
}

std::string_view Call::Output(size_t result) const {
  if (buffer_kind_ == Argument::kStatus) return buffer_;
  return {buffer_.data(), buffer_kind_ == Argument::kOut ? result : 0};
}

// Modes lose their set-user-ID, set-group-ID and sticky bits.
int64_t Call::CheckFlags() {
  switch (request_.number) {
    case SYS_openat:
      request_.arguments[3].value &=
          (value<int>(2) & O_CREAT) != 0 ? ACCESSPERMS : 0;
      return CheckOpenFlags(value<int>(2));
    case SYS_mkdirat:
      request_.arguments[2].value &= ACCESSPERMS;
      return 0;
    case SYS_newfstatat:
      return (value<int>(3) &
              ~(AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH)) != 0
                 ? -EINVAL
                 : 0;
    default:
      return 0;
  }
}

bool Call::follows() const {
  switch (request_.number) {
    case SYS_openat:
      return (value<int>(2) & O_NOFOLLOW) == 0 &&
             (value<int>(2) & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
    case SYS_newfstatat:
      return (value<int>(3) & AT_SYMLINK_NOFOLLOW) == 0;
    default:
      return request_.number == SYS_faccessat;
  }
}

int64_t Call::CopyPath(size_t index, size_t which, const Bridge& bridge) {
  std::string text = bridge.ReadPath(which);
  if (text.empty()) return -ENOENT;
  if (text.size() == DONKY_PATH_SIZE) return -ENAMETOOLONG;
  if (!text.starts_with('/')) {
    const OpenFile* folder = files_[index - 1].get();
    if (folder == nullptr && value<int>(index - 1) != AT_FDCWD) return -EBADF;
    const std::string start =
        folder != nullptr ? folder->path : WorkingFolder();
    if (start.empty()) return -ENOENT;
    text.insert(0, start + "/");
  }
  // To a call that only looks, "link/" is the folder that the link leads to.
  const bool looks =
      request_.number == SYS_openat || request_.number == SYS_newfstatat;
  paths_[which] = Resolve(text, follows() || (looks && NamesFolder(text)));
  Show(index, paths_[which].text);
  return 0;
}

void Call::Show(size_t index, const std::string& bytes) {
  request_.arguments[index].bytes = bytes.c_str();
  request_.arguments[index].size = bytes.size();
}

}  // namespace donky
