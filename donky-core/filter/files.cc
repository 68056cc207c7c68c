// The system calls that the monitor makes for a domain.
#include <dirent.h>
#include <fcntl.h>

#include <optional>

#include "donky-core/filter/call.h"
#include "donky-core/filter/filter.h"
#include "donky-core/filter/place.h"
#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

Place PlaceOf(const Call& call, size_t which = 0) {
  return {call.path(which), call.follows()};
}

int64_t Open(const Call& call, Descriptors* descriptors) {
  auto file = std::make_shared<OpenFile>();
  file->path = call.path(0).text;
  file->flags = call.value<int>(2);
  if (!DescriptorQuota().Take(1, &file->reservation, nullptr)) return -ENFILE;
  const int number = descriptors->Reserve();
  if (number < 0) return number;
  const int64_t failure =
      PlaceOf(call).Open(file->flags, call.value<mode_t>(3), &file->fd);
  descriptors->Settle(number, failure == 0 ? std::move(file) : nullptr);
  return failure == 0 ? number : failure;
}

// Passes on as many bytes as `fill` returns. They start as zeros, because
// getdents64 leaves gaps, which must not show what the host had there.
template <typename Fill>
int64_t Output(size_t size, Bridge* bridge, Fill fill) {
  std::string bytes(size, '\0');
  const int64_t result = fill(std::span(bytes));
  if (result > 0) bridge->WriteIo({bytes.data(), static_cast<size_t>(result)});
  return result;
}

int64_t OutputStatus(int64_t result, const struct stat& status,
                     Bridge* bridge) {
  if (result == 0) {
    bridge->WriteIo({reinterpret_cast<const char*>(&status), sizeof status});
  }
  return result;
}

// Makes a call that the filter has allowed.
int64_t Make(const Call& call, Descriptors* descriptors, Bridge* bridge) {
  const std::string& input = call.input();
  struct stat status{};
  switch (call.request().number) {
    case SYS_openat:
      return Open(call, descriptors);
    case SYS_newfstatat:
      return OutputStatus(PlaceOf(call).Status(&status), status, bridge);
    case SYS_faccessat:
      return PlaceOf(call).Access(call.value<int>(2));
    case SYS_readlinkat:
      return Output(call.value<size_t>(3), bridge, [&](std::span<char> to) {
        return PlaceOf(call).ReadLink(to);
      });
    case SYS_mkdirat:
      return PlaceOf(call).MakeFolder(call.value<mode_t>(2));
    case SYS_unlinkat:
      return PlaceOf(call).Remove(call.value<int>(2));
    case SYS_renameat:
      return PlaceOf(call).Rename(PlaceOf(call, 1));
    case SYS_read:
      return Output(call.value<size_t>(2), bridge, [&](std::span<char> to) {
        return OrErrno(read(call.fd(), to.data(), to.size()));
      });
    case SYS_pread64:
      return Output(call.value<size_t>(2), bridge, [&](std::span<char> to) {
        return OrErrno(
            pread(call.fd(), to.data(), to.size(), call.value<off_t>(3)));
      });
    case SYS_getdents64:
      return Output(call.value<size_t>(2), bridge, [&](std::span<char> to) {
        return OrErrno(getdents64(call.fd(), to.data(), to.size()));
      });
    case SYS_write:
      return OrErrno(write(call.fd(), input.data(), input.size()));
    case SYS_pwrite64:
      return OrErrno(
          pwrite(call.fd(), input.data(), input.size(), call.value<off_t>(3)));
    case SYS_lseek:
      return OrErrno(
          lseek(call.fd(), call.value<off_t>(1), call.value<int>(2)));
    case SYS_fstat:
      return OutputStatus(OrErrno(fstat(call.fd(), &status)), status, bridge);
    case SYS_ftruncate:
      return OrErrno(ftruncate(call.fd(), call.value<off_t>(1)));
    case SYS_fsync:
      return OrErrno(fsync(call.fd()));
    case SYS_fdatasync:
      return OrErrno(fdatasync(call.fd()));
    case SYS_getuid:
      return getuid();
    case SYS_geteuid:
      return geteuid();
    case SYS_getgid:
      return getgid();
    case SYS_getegid:
      return getegid();
    case SYS_getppid:
      return getppid();
    default:
      return -EPERM;
  }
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
  return verdict == DONKY_FILTER_ALLOW ? Make(call, descriptors, bridge)
                                       : verdict;
}

}  // namespace donky
