// Puts the calls that a filter decides into the form that the monitor takes:
// one of signatures.h, with all that its pointers point to in the bridge.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <utility>

#include "donky-core/common/signatures.h"
#include "donky-core/guest/runtime.h"

namespace donky::guest {
namespace {

size_t Least(size_t a, size_t b) { return a < b ? a : b; }

void CopyBytes(char* to, const char* from, size_t size) {
  for (size_t i = 0; i < size; ++i) to[i] = from[i];
}

// One that is too long goes without its NUL, and the monitor refuses it.
void CopyPath(char* to, const char* from) {
  to[0] = 0;
  for (size_t i = 0; from != nullptr && i < DONKY_PATH_SIZE; ++i) {
    to[i] = from[i];
    if (to[i] == 0) return;
  }
}

// glibc asks for this as it starts. No filter can allow it, so none is asked.
bool IsOwnProgram(const char* path) {
  const char* own = "/proc/self/exe";
  for (; path != nullptr && *path == *own; ++path, ++own) {
    if (*own == 0) return true;
  }
  return false;
}

// For all but reads and writes, whose bytes may not fit in one message.
long Send(long number, long a, long b, long c = 0, long d = 0, long e = 0,
          long f = 0) {
  const long arguments[] = {a, b, c, d, e, f};
  const Signature* signature = SignatureOf(static_cast<uint64_t>(number));
  donky_io* io = &Bridge()->io;
  donky_words words;
  int paths = 0;
  for (int i = 0; i < DONKY_WORD_COUNT; ++i) {
    words.word[i] = static_cast<uint64_t>(arguments[i]);
    if (signature != nullptr && signature->arguments[i] == Argument::kPath) {
      CopyPath(io->paths[paths++ % 2], Pointer<char>(arguments[i]));
    }
  }
  const long result = AskMonitor(number, &words);
  if (signature == nullptr || result < 0) return result;
  for (int i = 0; i + 1 < DONKY_WORD_COUNT; ++i) {
    if (signature->arguments[i] == Argument::kStatus) {
      CopyBytes(Pointer<char>(arguments[i]), io->buffer, sizeof(struct stat));
    } else if (signature->arguments[i] == Argument::kOut) {
      const size_t room =
          Least(static_cast<size_t>(arguments[i + 1]), DONKY_IO_SIZE);
      CopyBytes(Pointer<char>(arguments[i]), io->buffer,
                Least(static_cast<size_t>(result), room));
    }
  }
  return result;
}

// A place in a list of buffers.
struct Cursor {
  const iovec* part;
  size_t offset;

  // The list must have `size` bytes left.
  void Exchange(char* bytes, size_t size, bool outwards) {
    while (size > 0) {
      char* own = static_cast<char*>(part->iov_base) + offset;
      const size_t step = Least(size, part->iov_len - offset);
      CopyBytes(outwards ? bytes : own, outwards ? own : bytes, step);
      bytes += step;
      size -= step;
      offset += step;
      if (offset == part->iov_len) *this = {part + 1, 0};
    }
  }
};

// Reads or writes, a bridge's worth at a time, until a call comes up short.
long Transfer(long number, long fd, const iovec* parts, long count,
              long position) {
  if (count < 0 || count > IOV_MAX) return -EINVAL;
  size_t total = 0;
  for (long i = 0; i < count; ++i) {
    if (parts[i].iov_len > SSIZE_MAX - total) return -EINVAL;
    total += parts[i].iov_len;
  }
  const bool writes = number == SYS_write || number == SYS_pwrite64;
  char* buffer = Bridge()->io.buffer;
  Cursor cursor{parts, 0};
  for (size_t done = 0;;) {
    const size_t size = Least(total - done, DONKY_IO_SIZE);
    if (writes) cursor.Exchange(buffer, size, true);
    donky_words words{{static_cast<uint64_t>(fd), 0, size,
                       static_cast<uint64_t>(position) + done}};
    const long result = AskMonitor(number, &words);
    if (result < 0) return done > 0 ? static_cast<long>(done) : result;
    const size_t moved = Least(static_cast<size_t>(result), size);
    if (!writes) cursor.Exchange(buffer, moved, false);
    done += moved;
    if (moved < size || done == total) return static_cast<long>(done);
  }
}

long Translate(long number, const long* arguments) {
  const long a = arguments[0];
  const long b = arguments[1];
  const long c = arguments[2];
  const long d = arguments[3];
  switch (number) {
    case SYS_read:
    case SYS_write:
    case SYS_pread64:
    case SYS_pwrite64: {
      const iovec part{Pointer<char>(b), static_cast<size_t>(c)};
      return Transfer(number, a, &part, 1, d);
    }
    case SYS_readv:
      return Transfer(SYS_read, a, Pointer<iovec>(b), c, 0);
    case SYS_writev:
      return Transfer(SYS_write, a, Pointer<iovec>(b), c, 0);
    case SYS_preadv:
      return Transfer(SYS_pread64, a, Pointer<iovec>(b), c, d);
    case SYS_pwritev:
      return Transfer(SYS_pwrite64, a, Pointer<iovec>(b), c, d);
#ifdef __x86_64__
    case SYS_open:
      return Send(SYS_openat, AT_FDCWD, a, b, c);
    case SYS_creat:
      return Send(SYS_openat, AT_FDCWD, a, O_WRONLY | O_CREAT | O_TRUNC, b);
    case SYS_stat:
      return Send(SYS_newfstatat, AT_FDCWD, a, b);
    case SYS_lstat:
      return Send(SYS_newfstatat, AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW);
    case SYS_access:
      return Send(SYS_faccessat, AT_FDCWD, a, b);
    case SYS_readlink:
      if (IsOwnProgram(Pointer<char>(a))) return -EPERM;
      return Send(SYS_readlinkat, AT_FDCWD, a, b, c);
    case SYS_mkdir:
      return Send(SYS_mkdirat, AT_FDCWD, a, b);
    case SYS_unlink:
      return Send(SYS_unlinkat, AT_FDCWD, a);
    case SYS_rmdir:
      return Send(SYS_unlinkat, AT_FDCWD, a, AT_REMOVEDIR);
    case SYS_rename:
      return Send(SYS_renameat, AT_FDCWD, a, AT_FDCWD, b);
#endif
    case SYS_readlinkat:
      if (IsOwnProgram(Pointer<char>(b))) return -EPERM;
      break;
    // This is how glibc spells fstat().
    case SYS_newfstatat:
      if ((d & AT_EMPTY_PATH) == 0 || (b != 0 && *Pointer<char>(b) != 0)) break;
      return Send(SYS_fstat, a, c);
    // ENOSYS makes libc work the answer out from newfstatat.
    case SYS_faccessat2:
      if ((static_cast<int>(d) & ~AT_EACCESS) != 0) return -ENOSYS;
      return Send(SYS_faccessat, a, b, c);
    case SYS_renameat2:
      if (static_cast<int>(arguments[4]) != 0) break;
      return Send(SYS_renameat, a, b, c, d);
    default:
      break;
  }
  return Send(number, a, b, c, d, arguments[4], arguments[5]);
}

}  // namespace

long ForwardToFilter(long number, const long* arguments) {
  uint64_t& in_use = Bridge()->io_in_use;
  const uint64_t before = std::exchange(in_use, 1);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const long result = Translate(number, arguments);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  in_use = before;
  return result;
}

}  // namespace donky::guest
