// Turns Linux system calls into requests that carry no pointer, and answers
// those that concern the domain alone. The monitor denies what it does not
// know.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "donky-core/guest/runtime.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#endif

namespace donky::guest {
namespace {

// The domain is process 1, and the only one.
constexpr long kProcessId = 1;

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
    AppendOutput(static_cast<const char*>(parts[i].iov_base), parts[i].iov_len);
    total += parts[i].iov_len;
  }
  return static_cast<long>(total);
}

}  // namespace

// `ip` is where a trapped call returns to, and otherwise 0.
extern "C" long donky_trap(long number, long a, long b, long c, long d, long e,
                           long f, long ip) {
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
    case SYS_madvise:
      // A domain dumps no core, and V8 says this of each page that it takes.
      if (c == MADV_DODUMP || c == MADV_DONTDUMP) return 0;
      [[fallthrough]];
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_exit_group:
      return Forward(number, a, b, c, d);

    case SYS_getpid:
      return kProcessId;
    case SYS_gettid:
    case SYS_set_tid_address:
      return Self().thread_id;
    // libc then tries clone.
    case SYS_clone3:
      return -ENOSYS;
    case SYS_exit:
      return ExitThread(a);
    case SYS_futex:
      return Futex(Pointer<int>(a), b, c, Pointer<timespec>(d));
    case SYS_nanosleep:
      return Sleep(CLOCK_MONOTONIC, 0, Pointer<timespec>(a),
                   Pointer<timespec>(b));
    case SYS_clock_nanosleep:
      return Sleep(a, b, Pointer<timespec>(c), Pointer<timespec>(d));
    case SYS_sched_yield:
      Forward(DONKY_SYSCALL_WAIT, 0, -1, 0);
      return 0;

    case SYS_rt_sigaction:
      return SetAction(a, Pointer<void>(b), Pointer<void>(c));
    case SYS_rt_sigprocmask:
      return SetMask(a, Pointer<uint64_t>(b), Pointer<uint64_t>(c));
    case SYS_kill:
      if (a != 0 && a != kProcessId) break;
      return Forward(DONKY_SYSCALL_RAISE, 0, b);
    case SYS_tgkill:
      if (a != kProcessId || b <= 0) break;
      return Forward(DONKY_SYSCALL_RAISE, b, c);
#ifdef __x86_64__
    case SYS_time: {
      const time_t now = Time(CLOCK_REALTIME).tv_sec;
      if (a != 0) *Pointer<time_t>(a) = now;
      return now;
    }
    case SYS_arch_prctl:
      if (a != ARCH_SET_FS) break;
      return Forward(DONKY_SYSCALL_SET_THREAD_POINTER, b);
    case SYS_clone:
      return Clone(a, b, Pointer<int>(c), Pointer<int>(d), e, ip);
    case SYS_pause:
      return Sleep(CLOCK_MONOTONIC, 0, nullptr, nullptr);
#else
    // libc then assumes no more than RV64GC.
    case SYS_riscv_hwprobe:
      return -ENOSYS;
    case SYS_clone:
      return Clone(a, b, Pointer<int>(c), Pointer<int>(e), d, ip);
#endif
    default:
      break;
  }
  const long arguments[] = {a, b, c, d, e, f};
  return ForwardToFilter(number, arguments);
}

extern "C" long donky_syscall(long number, long a, long b, long c, long d,
                              long e, long f) {
  return donky_trap(number, a, b, c, d, e, f, 0);
}

}  // namespace donky::guest
