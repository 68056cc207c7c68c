// Turns Linux system calls into requests that carry no pointer, and answers
// those that concern the domain alone. The monitor denies what it does not
// know.
#include <asm/prctl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "donky-core/guest/runtime.h"

namespace donky::guest {
namespace {

constexpr long kNanosPerSecond = 1'000'000'000;

template <typename T>
T* Pointer(long argument) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the caller passed a pointer.
  return reinterpret_cast<T*>(argument);
}

long Forward(long number, long a = 0, long b = 0, long c = 0, long d = 0) {
  donky_words words{{static_cast<uint64_t>(a), static_cast<uint64_t>(b),
                     static_cast<uint64_t>(c), static_cast<uint64_t>(d)}};
  return AskMonitor(number, &words);
}

timespec Time(long clock) {
  const auto nanos = static_cast<long>(
      ReadClock(clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE));
  return {nanos / kNanosPerSecond, nanos % kNanosPerSecond};
}

long GetRandom(uint8_t* to, long size) {
  constexpr long kBytesPerReply = 32;
  donky_words words{};
  for (long i = 0; i < size; ++i) {
    if (i % kBytesPerReply == 0) AskMonitor(SYS_getrandom, &words);
    to[i] = reinterpret_cast<uint8_t*>(&words.word[1])[i % kBytesPerReply];
  }
  return size;
}

long Write(const iovec* parts, long count) {
  size_t total = 0;
  for (long i = 0; i < count; ++i) {
    Say(static_cast<const char*>(parts[i].iov_base), parts[i].iov_len);
    total += parts[i].iov_len;
  }
  return static_cast<long>(total);
}

}  // namespace

extern "C" long donky_syscall(long number, long a, long b, long c, long d,
                              long /*e*/, long /*f*/) {
  const bool to_output = a == STDOUT_FILENO || a == STDERR_FILENO;
  switch (number) {
    case SYS_clock_gettime:
      *Pointer<timespec>(b) = Time(a);
      return 0;
    case SYS_gettimeofday: {
      const timespec now = Time(CLOCK_REALTIME);
      if (a != 0) *Pointer<timeval>(a) = {now.tv_sec, now.tv_nsec / 1000};
      return 0;
    }
    case SYS_time: {
      const time_t now = Time(CLOCK_REALTIME).tv_sec;
      if (a != 0) *Pointer<time_t>(a) = now;
      return now;
    }
    case SYS_getrandom:
      return GetRandom(Pointer<uint8_t>(a), b);
    case SYS_write: {
      if (!to_output) break;
      const iovec part{Pointer<char>(b), static_cast<size_t>(c)};
      return Write(&part, 1);
    }
    case SYS_writev:
      if (!to_output) break;
      return Write(Pointer<iovec>(b), c);
    case SYS_arch_prctl:
      if (a != ARCH_SET_FS) break;
      return Forward(DONKY_SYSCALL_SET_THREAD_POINTER, b);
    // The domain is process 1, with one thread, which nobody is waiting for.
    case SYS_getpid:
    case SYS_gettid:
    case SYS_set_tid_address:
      return 1;
    case SYS_futex:
      if ((b & FUTEX_CMD_MASK) != FUTEX_WAKE) break;
      return 0;
    // abort() ends here, with the status that a shell would show.
    case SYS_tgkill:
      return Forward(SYS_exit_group, 128 + c);
    default:
      break;
  }
  return Forward(number, a, b, c, d);
}

}  // namespace donky::guest
